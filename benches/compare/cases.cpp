#include "cases.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "contestants.hpp"
#include "operators.hpp"
#include "random.hpp"
#include "recipes.hpp"

namespace {

constexpr size_t max_rank = 6;

// The commoner datatypes appear more than once.
const std::vector<tc_datatype> floats = {tc_datatype_fp32, tc_datatype_fp32, tc_datatype_fp32, tc_datatype_fp32,
                                         tc_datatype_fp16, tc_datatype_fp16, tc_datatype_bf16, tc_datatype_bf16,
                                         tc_datatype_fp64};
const std::vector<tc_datatype> integers = {tc_datatype_uint8, tc_datatype_int8,  tc_datatype_int16,
                                           tc_datatype_int32, tc_datatype_int32, tc_datatype_int64};
const std::vector<tc_datatype> complexes = {tc_datatype_complex64, tc_datatype_complex128};
const std::vector<tc_datatype> wide_unsigned = {tc_datatype_uint16, tc_datatype_uint32, tc_datatype_uint64};

tc_datatype random_datatype(Random& random, Operator::Datatypes allowed) {
  if (allowed != Operator::floats && random.chance(0.04)) return random.pick(wide_unsigned);
  if (allowed == Operator::integers) return random.pick(integers);
  if (random.chance(0.04)) return random.pick(complexes);
  if (allowed == Operator::numbers && random.chance(0.04)) return tc_datatype_bool;
  return random.pick(allowed == Operator::numbers && random.chance(0.35) ? integers : floats);
}

// One to six dims, with about 2^8 to 2^21 elements. Short dims, as of channels, are common, and so are those that
// just miss a whole number of vectors.
Dims random_dims(Random& random) {
  const Dims narrow = {2, 2, 3, 3, 4, 5, 7, 8, 9, 12, 15, 17, 24, 31, 33, 40, 56, 63, 65, 96};
  Dims dims(1 + random.below(random.chance(0.8) ? 4 : max_rank));
  double left = std::exp2(random.between(8, 21));
  for (size_t i = 0; i < dims.size(); i++) {
    size_t num_left = dims.size() - i;
    double dim = num_left == 1 ? left : std::pow(left, std::min(1.0, random.between(0.3, 1.7) / num_left));
    dims[i] = std::max(1l, std::lround(dim));
    if (dims[i] > 16 && random.chance(0.2)) dims[i] = std::bit_floor(uint64_t(dims[i]));
    if (num_left > 1 && random.chance(0.4)) {
      dims[i] = random.chance(0.15) ? 1 : std::min<int64_t>(random.pick(narrow), std::ceil(left));
    }
    left /= dims[i];
  }
  random.shuffle(dims);
  return dims;
}

// A short dim grows to the next power of two. A long one becomes the nearest, or if it is one, moves off it.
// Dims of 1 stay and no others appear, so that all later draws are those of the case.
bool nudge(Dims& dims, size_t axis) {
  if (axis >= dims.size() || dims[axis] == 1) return false;
  uint64_t old = std::exchange(dims[axis], 0);
  int64_t nudged = old < 64 ? std::bit_ceil(old + 1) : std::has_single_bit(old) ? old + 1 : std::bit_floor(old * 3 / 2);
  int64_t& longest = *std::ranges::max_element(dims);
  if (longest >= 16 && old < 64) longest = longest * old / nudged;
  dims[axis] = nudged;
  return true;
}

Dims broadcastable(Random& random, Dims dims) {
  for (int64_t& dim : dims) dim = random.chance(0.5) ? 1 : dim;
  while (dims.size() > 1 && dims[0] == 1 && random.chance(0.7)) dims.erase(dims.begin());
  return dims;
}

// Contiguous, or permuted, with steps, with padded rows, or all three.
Array random_array(Random& random, tc_datatype datatype, const Dims& dims, double irregularity) {
  std::vector<size_t> axes(dims.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (random.chance(irregularity)) random.shuffle(axes);
  int64_t stepped_axis = random.chance(irregularity / 2) ? random.below(dims.size()) : -1;
  int64_t padded_axis = random.chance(irregularity / 2) ? random.below(dims.size()) : -1;
  Dims strides(dims.size());
  int64_t stride = 1;
  for (int64_t axis : axes) {
    strides[axis] = stride * (axis == stepped_axis ? 2 + random.below(2) : 1);
    stride = strides[axis] * (dims[axis] + (axis == padded_axis ? 1 + random.below(3) : 0));
  }
  return new_array(datatype, dims, strides, random.chance(0.25) ? random.below(16) : 0);
}

std::string describe(const Array& array) {
  bool is_contiguous = array.strides == contiguous_strides(array.dims);
  return name_of(array.datatype) + bracketed(array.dims) + (is_contiguous ? "" : bracketed(array.strides, "()"));
}

Operator random_operator(Random& random) {
  double draw = random.between(0, 1);
  if (draw < 0.05) return {"fill", Kind::fill, 0, Operator::numbers, Operator::exact, {}, {tc_scalar_int(1)}};
  // Out of an integer's range, a cast from a float is undefined in libtorch.
  if (draw < 0.3) return {"copy", Kind::copy, 0, Operator::numbers, Operator::exact, {0, 100}};
  Kind kind = draw < 0.6 ? Kind::unary : Kind::binary;
  Operator op;
  do op = random.pick(all_operators());
  while (op.kind != kind);
  if (draw > 0.92) {
    op.kind = Kind::binary_scalar;
    op.params = {random.chance(0.5) || op.datatypes == Operator::integers ? tc_scalar_int(2 + random.below(3))
                                                                          : tc_scalar_float(1.75)};
  }
  return op;
}

// Sometimes gives the array a stride of 0, as `expand` does.
Array maybe_expanded(Random& random, const Array& array) {
  if (array.dims.empty() || !random.chance(0.1)) return array;
  Dims strides = array.strides;
  strides[random.below(strides.size())] = 0;
  Array expanded = new_array(array.datatype, array.dims, strides);
  memcpy(expanded.data, array.data, expanded.size);
  return expanded;
}

// Replaces the values by some that leave the quick paths, and returns a name for them.
const char* make_hard(Random& random, const Array& array) {
  tc_datatype datatype = array.datatype;
  bool is_float = datatype >= tc_datatype_fp16, is_half = datatype == tc_datatype_fp16;
  bool is_double = datatype == tc_datatype_fp64 || datatype == tc_datatype_complex128;
  // Times this, the largest ordinary value still fits.
  double large = is_float ? (is_half ? 500 : 1e8) : std::max(1.0, std::exp2(8.0 * element_size(datatype) - 8));
  auto scale = [&](double factor) { rewrite(array, [=](double old, double) { return old * factor; }); };
  auto sprinkle = [&](double special) {
    rewrite(array, [&](double old, double) { return random.chance(0.02) ? special : old; });
  };
  switch (random.below(is_float ? 7 : 4)) {
    case 0: return scale(large), "large";
    case 1: return rewrite(array, [=](double, double place) { return 100 * large * place; }), "ascending";
    case 2: return rewrite(array, [=](double, double place) { return 100 * large * (1 - place); }), "descending";
    case 3: return scale(0), "zeros";
    case 4: return scale(is_half ? 1e-6 : is_double ? 1e-311 : 1e-41), "subnormal";
    case 5: return sprinkle(NAN), "some NaN";
    default: return sprinkle(-INFINITY), "some -inf";
  }
}

// Any operator with a recipe.
Operation general_operation(Random& random, const Dims& dims, std::string& name) {
  const Recipe& recipe = all_recipes()[random.below(all_recipes().size())];
  Setting setting;
  setting.dims = dims;
  setting.axis = random.chance(0.5) ? dims.size() - 1 : random.below(dims.size());
  setting.datatype = recipe.datatypes == Recipe::wide_floats ? tc_datatype_fp32
                     : recipe.datatypes == Recipe::all       ? random_datatype(random, Operator::numbers)
                                                             : random.pick(floats);
  setting.make = [&](tc_datatype datatype, const Dims& dims) {
    return dims.empty() ? new_array(datatype, dims) : random_array(random, datatype, dims, 0.2);
  };
  Operation work = recipe.build(setting);
  // libtorch's softmax ignores its output's strides.
  if (work.kind == Kind::softmax || work.kind == Kind::log_softmax) work.output = new_array(setting.datatype, dims);
  name = recipe.name;
  return work;
}

// A fill, a copy, or a unary or binary function.
Operation elementwise_operation(Random& random, const Dims& dims, std::string& name) {
  Operator op = random_operator(random);
  tc_datatype datatype = random_datatype(random, op.datatypes);

  Arrays inputs;
  auto add_input = [&](tc_datatype of, double broadcast_chance) {
    Dims shape = random.chance(broadcast_chance) ? broadcastable(random, dims) : dims;
    inputs.push_back(randomized(random_array(random, of, shape, 0.45), op.range));
  };
  if (op.kind != Kind::fill) add_input(datatype, op.kind == Kind::copy ? 0.15 : 0);
  if (op.kind == Kind::binary) {
    add_input(random.chance(0.2) ? random_datatype(random, op.datatypes) : datatype, 0.45);
    if (random.chance(0.25)) std::swap(inputs[0], inputs[1]);
  }
  if (op.kind == Kind::copy && random.chance(0.55)) datatype = random_datatype(random, Operator::numbers);
  if (op.kind != Kind::copy && op.kind != Kind::fill) datatype = result_datatype(op, inputs);
  // libtorch's gelu of a contiguous input can leave a strided output unwritten.
  bool must_be_contiguous = op.name == std::string("gelu") && inputs[0].strides == contiguous_strides(dims);
  Array output = random_array(random, datatype, dims, must_be_contiguous ? 0 : op.kind == Kind::fill ? 0.9 : 0.25);

  name = op.name;
  return {op.kind, op.op, op.params, inputs, output};
}

std::string describe(const Arrays& inputs) {
  std::string description;
  for (const Array& input : inputs) description += " " + describe(input);
  return description;
}

std::optional<Case> operation_case(Random& random, const Dims& dims, bool is_general, bool has_plain_values) {
  std::string description;
  Operation work = (is_general ? general_operation : elementwise_operation)(random, dims, description);
  bool reads = !work.inputs.empty() && work.kind != Kind::range;
  if (reads) work.inputs[0] = maybe_expanded(random, work.inputs[0]);
  bool is_hard = reads && work.inputs[0].datatype != tc_datatype_bool && random.chance(0.15);
  if (has_plain_values && !is_hard) return {};

  description += describe(work.inputs);
  if (!work.axes.empty()) description += " axis " + std::to_string(work.axes[0]);
  if (work.kind == Kind::binary_scalar) {
    tc_scalar scalar = work.scalars[0];
    description += scalar.kind == tc_scalar_kind_float ? " 1.75" : " " + std::to_string(scalar.integer);
  }
  description += " to " + describe(work.output);
  if (is_hard && !has_plain_values) description += std::string(", ") + make_hard(random, work.inputs[0]);
  int64_t size = std::max(num_elements(work.output.dims), reads ? num_elements(work.inputs[0].dims) : 0);
  return {{description, dims, size, ours::operation(work), libtorch::operation(work), results_of(work),
           tolerance_of(work), {}, is_hard}};
}

// Two to six elementwise nodes on two or three inputs, of which the first two may be the halves of one's rows.
Case graph_case(Random& random, const Dims& dims) {
  const std::vector<const char*> binary = {"add", "subtract", "multiply", "multiply", "maximum"},
                                 unary = {"relu", "relu", "negate", "abs", "sigmoid", "tanh", "silu"};
  tc_datatype datatype = random.pick(floats);
  Chain work = {{}, {}, random_array(random, datatype, dims, 0.1), {}};
  if (random.chance(0.25)) {
    Dims whole = dims;
    whole.back() *= 2;
    Array both = randomized(new_array(datatype, whole), {-1, 1});
    size_t half_row = dims.back() * element_size(datatype);
    for (size_t start : {size_t{0}, half_row}) {
      void* data = static_cast<char*>(both.data) + start;
      work.inputs.push_back({datatype, dims, both.strides, data, both.size - half_row, {}});
    }
  }
  for (size_t count = 2 + random.below(2); work.inputs.size() < count;) {
    Dims shape = !work.inputs.empty() && random.chance(0.45) ? broadcastable(random, dims) : dims;
    work.inputs.push_back(maybe_expanded(random, randomized(random_array(random, datatype, shape, 0.25), {-1, 1})));
  }
  std::string description = "graph";
  size_t next_input = 1;
  for (size_t count = 2 + random.below(5); work.links.size() < count;) {
    bool is_binary = next_input < work.inputs.size() || random.chance(0.4);
    const Operator& op = operator_named(random.pick(is_binary ? binary : unary));
    size_t input = !is_binary ? 0 : next_input < work.inputs.size() ? next_input++ : random.below(work.inputs.size());
    work.links.push_back({op.kind, op.op, input});
    description += std::string(" ") + op.name + (is_binary ? "(" + std::to_string(input) + ")" : "");
  }
  Tolerance tolerance = tolerance_of({Kind::unary, 0, {}, {}, work.output});
  tolerance.amount *= work.links.size();
  return {description + " of" + describe(work.inputs) + " to " + describe(work.output),
          dims,
          num_elements(dims),
          ours::chain(work),
          libtorch::chain(work),
          {work.output},
          tolerance,
          ours::unfused_chain(work)};
}

}  // namespace

std::optional<Case> random_case(uint64_t seed, size_t number, Variation variation) {
  clear_arena();
  Random random(Random(seed).next() ^ Random(~number).next());
  Dims dims = random_dims(random);
  if (variation.nudged_axis && !nudge(dims, *variation.nudged_axis)) return {};
  // Of every eight, four are elementwise, three have a recipe, and one is a graph.
  if (number % 8 != 7) return operation_case(random, dims, number % 2 == 1, variation.has_plain_values);
  if (variation.has_plain_values) return {};
  return graph_case(random, dims);
}

std::vector<Variation> all_variations() {
  std::vector<Variation> variations = {{.has_plain_values = true}};
  for (size_t axis = 0; axis < max_rank; axis++) variations.push_back({axis});
  return variations;
}
