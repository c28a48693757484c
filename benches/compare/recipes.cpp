#include "recipes.hpp"

#include <algorithm>
#include <numeric>

#include "contestants.hpp"
#include "random.hpp"

namespace {

using Build = std::function<Operation(const Setting&)>;
constexpr Range any{-8, 8};
// Sums of these do not cancel, and fit fp16, so contestants agree to a share of the result.
constexpr Range small{0, 1.0 / 64};

Array values(const Setting& at, const Dims& dims, Range range = any) {
  return randomized(at.make(at.datatype, dims), at.datatype < tc_datatype_fp16 ? any : range);
}

Dims resized(Dims dims, int64_t axis, int64_t dim) {
  dims[axis] = dim;
  return dims;
}

// The shape that runs along the axis and broadcasts over the others.
Dims along_axis(const Setting& at) { return resized(Dims(at.dims.size() - at.axis, 1), 0, at.dims[at.axis]); }

Operation on_axis(Kind kind, const Setting& at, Arrays inputs, std::vector<tc_scalar> params = {}, uint32_t flags = 0) {
  return completed({kind, 0, params, inputs, {}, {at.axis}, flags}, at);
}

Build scan(Kind kind, Range range) {
  return [=](const Setting& at) { return on_axis(kind, at, {values(at, at.dims, range)}); };
}

Build reduce(uint32_t op, Range range, std::vector<tc_scalar> params = {}) {
  return [=](const Setting& at) {
    return completed({Kind::reduce, op, params, {values(at, at.dims, range)}, {}, {at.axis}}, at);
  };
}

// About half of the rows hold the one value that decides them, so that stopping early cannot skip the work.
Build decide(uint32_t op) {
  return [=](const Setting& at) {
    Array mask = at.make(tc_datatype_bool, at.dims);
    Random random(1);
    bool decider = op == tc_reduce_op_any;
    std::generate_n(static_cast<bool*>(mask.data), mask.size,
                    [&] { return random.chance(0.7 / at.dims[at.axis]) == decider; });
    return completed({Kind::reduce, op, {}, {mask}, {}, {at.axis}}, at);
  };
}

Build norm(Kind kind) {
  return [=](const Setting& at) {
    Arrays inputs = {values(at, at.dims), values(at, along_axis(at), {0.5, 1})};
    if (kind == Kind::layer_norm) inputs.push_back(values(at, along_axis(at), {-1, 1}));
    return on_axis(kind, at, inputs, {tc_scalar_float(1e-5)});
  };
}

Build where(bool is_per_row) {
  return [=](const Setting& at) {
    Dims of_mask = is_per_row ? resized(at.dims, at.dims.size() - 1, 1) : at.dims;
    Array mask = randomized(at.make(tc_datatype_bool, of_mask), any);
    return completed({Kind::where, 0, {}, {mask, values(at, at.dims), values(at, at.dims)}, {}}, at);
  };
}

Operation add_scaled(const Setting& at) {
  return completed({Kind::add_scaled, 0, {tc_scalar_int(2)}, {values(at, at.dims), values(at, at.dims)}, {}}, at);
}

Operation range(const Setting& at) {
  Array like = new_array(at.datatype, {num_elements(at.dims)});
  return {Kind::range, 0, {tc_scalar_int(3), tc_scalar_int(1)}, {like}, like, {0}};
}

Operation top_50(const Setting& at) {
  return on_axis(Kind::top_k, at, {values(at, at.dims)}, {tc_scalar_int(std::min<int64_t>(50, at.dims[at.axis]))});
}

Operation sort(const Setting& at) { return on_axis(Kind::top_k, at, {values(at, at.dims)}, {}, TC_FLAG_SMALLEST); }

Operation index(const Setting& at) {
  int64_t dim = at.dims[at.axis];
  return on_axis(Kind::index, at, {values(at, at.dims), random_indices(at, {dim}, dim)});
}

// Replaces half of the slices, each once, since libtorch's threads would race on a repeated one.
Build index_put(uint32_t flags) {
  return [=](const Setting& at) {
    Dims places(at.dims[at.axis]);
    std::iota(places.begin(), places.end(), 0);
    Random(1).shuffle(places);
    int64_t count = (places.size() + 1) / 2;
    Array indices = new_array(tc_datatype_int64, {count});
    std::copy_n(places.begin(), count, static_cast<int64_t*>(indices.data));
    Arrays inputs = {values(at, at.dims), values(at, resized(at.dims, at.axis, count)), indices};
    return on_axis(Kind::index_put, at, inputs, {}, flags);
  };
}

Operation gather(const Setting& at) {
  return on_axis(Kind::gather, at, {values(at, at.dims), random_indices(at, at.dims, at.dims[at.axis])});
}

Build scatter(uint32_t flags) {
  return [=](const Setting& at) {
    Array indices = random_indices(at, at.dims, at.dims[at.axis]);
    return on_axis(Kind::scatter, at, {values(at, at.dims, small), values(at, at.dims, small), indices}, {}, flags);
  };
}

Operation concatenate(const Setting& at) {
  Dims half = resized(at.dims, at.axis, (at.dims[at.axis] + 1) / 2);
  return on_axis(Kind::concatenate, at, {values(at, half), values(at, half)});
}

Build pad(uint32_t op) {
  return [=](const Setting& at) {
    tc_scalar amount = tc_scalar_int(std::min<int64_t>(3, at.dims.back() - 1));
    return completed({Kind::pad, op, {amount, amount}, {values(at, at.dims)}, {}, {int64_t(at.dims.size()) - 1}}, at);
  };
}

Build quantization(Kind kind, bool is_per_channel, uint32_t flags = 0) {
  return [=](const Setting& at) {
    Dims dims = is_per_channel ? resized(Dims(at.dims.size(), 1), 0, at.dims[0]) : Dims{};
    Array x =
        kind == Kind::quantize ? values(at, at.dims) : randomized(at.make(tc_datatype_int8, at.dims), {-128, 127});
    Array scale = randomized(new_array(tc_datatype_fp32, dims), {0.05, 0.1});
    Array zero_point = randomized(new_array(tc_datatype_int8, dims), any);
    return completed({kind, 0, {}, {x, scale, zero_point}, {}, {}, flags}, at);
  };
}

}  // namespace

Operation completed(Operation work, const Setting& setting) {
  auto [datatype, dims] = ours::infer(work);
  work.output = setting.make(datatype, dims);
  if (work.kind == Kind::top_k) work.positions = setting.make(tc_datatype_int64, dims);
  return work;
}

Array random_indices(const Setting& setting, const Dims& dims, int64_t bound) {
  return randomized(setting.make(tc_datatype_int64, dims), {0, bound - 0.5});
}

const std::vector<Recipe>& all_recipes() {
  using enum Recipe::Datatypes;
  enum : bool { no_axis, axis };
  static const std::vector<Recipe> recipes = {
      {"where", 10, all, no_axis, where(false)},
      {"where by row", 1, all, no_axis, where(true)},
      {"add_scaled", 1, all, no_axis, add_scaled},
      {"range", 1, wide_floats, no_axis, range},
      {"sum", 1, all, axis, reduce(tc_reduce_op_sum, small)},
      {"product", 1, wide_floats, axis, reduce(tc_reduce_op_product, {0.99, 1.01})},
      {"mean", 1, floats, axis, reduce(tc_reduce_op_mean, small)},
      {"variance", 15, floats, axis, reduce(tc_reduce_op_variance, any, {tc_scalar_int(1)})},
      {"reduce maximum", 1, all, axis, reduce(tc_reduce_op_maximum, any)},
      {"reduce minimum", 1, all, axis, reduce(tc_reduce_op_minimum, any)},
      {"argmax", 5, all, axis, reduce(tc_reduce_op_argmax, any)},
      {"argmin", 5, all, axis, reduce(tc_reduce_op_argmin, any)},
      {"any", 1, masks, axis, decide(tc_reduce_op_any)},
      {"all", 1, masks, axis, decide(tc_reduce_op_all)},
      {"cumulative sum", 1, all, axis, scan(Kind::cumulative_sum, small)},
      {"softmax", 1.5, floats, axis, scan(Kind::softmax, any)},
      {"log_softmax", 1, floats, axis, scan(Kind::log_softmax, any)},
      {"layer norm", 1.2, floats, axis, norm(Kind::layer_norm)},
      {"RMS norm", 2.5, floats, axis, norm(Kind::rms_norm)},
      {"top 50", 1, all, axis, top_50},
      {"sort", 1, all, axis, sort},
      {"index", 1, all, axis, index},
      {"index_put", 1, all, axis, index_put(0)},
      {"index_put adding", 1, all, axis, index_put(TC_FLAG_ACCUMULATE)},
      {"gather", 1, all, axis, gather},
      {"scatter", 1, all, axis, scatter(0)},
      {"scatter adding", 1, all, axis, scatter(TC_FLAG_ACCUMULATE)},
      {"concatenate", 1, all, axis, concatenate},
      {"pad", 1, all, no_axis, pad(tc_pad_op_constant)},
      {"pad by reflection", 1, all, no_axis, pad(tc_pad_op_reflect)},
      {"pad by replication", 1, all, no_axis, pad(tc_pad_op_replicate)},
      {"quantize", 1, wide_floats, no_axis, quantization(Kind::quantize, false, TC_FLAG_RECIPROCAL_SCALE)},
      {"quantize by division", 1, wide_floats, no_axis, quantization(Kind::quantize, false)},
      {"quantize by channel", 1, wide_floats, no_axis, quantization(Kind::quantize, true, TC_FLAG_RECIPROCAL_SCALE)},
      {"dequantize", 1, wide_floats, no_axis, quantization(Kind::dequantize, false)},
      {"dequantize by channel", 1, wide_floats, no_axis, quantization(Kind::dequantize, true)},
  };
  return recipes;
}

const Recipe& recipe_named(const std::string& name) {
  auto found = std::ranges::find(all_recipes(), name, &Recipe::name);
  if (found == all_recipes().end()) throw std::logic_error("no recipe is named " + name);
  return *found;
}
