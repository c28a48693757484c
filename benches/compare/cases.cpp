#include "cases.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "operators.hpp"
#include "random.hpp"
#include "recipes.hpp"

namespace {

// The commoner datatypes appear more than once.
const std::vector<tc_datatype> floats = {tc_datatype_fp32, tc_datatype_fp32, tc_datatype_fp32, tc_datatype_fp32,
                                         tc_datatype_fp16, tc_datatype_fp16, tc_datatype_bf16, tc_datatype_bf16,
                                         tc_datatype_fp64};
const std::vector<tc_datatype> integers = {tc_datatype_uint8, tc_datatype_int8,  tc_datatype_int16,
                                           tc_datatype_int32, tc_datatype_int32, tc_datatype_int64};
const std::vector<tc_datatype> complexes = {tc_datatype_complex64, tc_datatype_complex128};

tc_datatype random_datatype(Random& random, Operator::Datatypes allowed) {
  if (allowed == Operator::integers) return random.pick(integers);
  if (random.chance(0.03)) return random.pick(complexes);
  if (allowed == Operator::numbers && random.chance(0.03)) return tc_datatype_bool;
  return random.pick(allowed == Operator::numbers && random.chance(0.35) ? integers : floats);
}

// One to six dims, with about 2^8 to 2^21 elements. Short dims, as of channels, are common.
Dims random_dims(Random& random) {
  Dims dims(1 + random.below(random.chance(0.8) ? 4 : 6));
  double left = std::exp2(random.between(8, 21));
  for (size_t i = 0; i < dims.size(); i++) {
    size_t num_left = dims.size() - i;
    double dim = num_left == 1 ? left : std::pow(left, std::min(1.0, random.between(0.3, 1.7) / num_left));
    dims[i] = num_left > 1 && random.chance(0.25) ? 1 + random.below(4) : std::max(1l, std::lround(dim));
    if (dims[i] > 16 && random.chance(0.2)) dims[i] = std::bit_floor(uint64_t(dims[i]));
    left /= dims[i];
  }
  random.shuffle(dims);
  return dims;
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

// Any operator with a recipe.
Case general_case(Random& random) {
  const Recipe& recipe = all_recipes()[random.below(all_recipes().size())];
  Setting setting;
  setting.dims = random_dims(random);
  setting.axis = random.chance(0.5) ? setting.dims.size() - 1 : random.below(setting.dims.size());
  bool is_integer = recipe.datatypes == Recipe::all && random.chance(0.25);
  setting.datatype =
      recipe.datatypes == Recipe::wide_floats ? tc_datatype_fp32 : random.pick(is_integer ? integers : floats);
  setting.make = [&](tc_datatype datatype, const Dims& dims) {
    return dims.empty() ? new_array(datatype, dims) : random_array(random, datatype, dims, 0.2);
  };
  Operation work = recipe.build(setting);
  // libtorch's softmax ignores its output's strides.
  if (work.kind == Kind::softmax || work.kind == Kind::log_softmax)
    work.output = new_array(setting.datatype, setting.dims);
  std::string description = recipe.name;
  for (const Array& input : work.inputs) description += " " + describe(input);
  if (!work.axes.empty()) description += " axis " + std::to_string(work.axes[0]);
  return {description + " to " + describe(work.output), work};
}

}  // namespace

Case random_case(uint64_t seed, size_t number) {
  clear_arena();
  Random random(Random(seed).next() ^ Random(~number).next());
  if (number % 3 == 2) return general_case(random);
  Operator op = random_operator(random);
  Dims dims = random_dims(random);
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

  std::string description = op.name;
  for (const Array& input : inputs) description += " " + describe(input);
  if (op.kind == Kind::binary_scalar) {
    description += op.params[0].kind == tc_scalar_kind_float ? " 1.75" : " " + std::to_string(op.params[0].integer);
  }
  return {description + " to " + describe(output), {op.kind, op.op, op.params, inputs, output}};
}
