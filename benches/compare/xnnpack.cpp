// XNNPACK at its quickest: an operator or runtime is created, reshaped and set up beforehand, and only
// xnn_run_operator or xnn_invoke_runtime is timed.
//
// The ExecuTorch wheel has no header for it, so functions are looked up by name, and each call site
// spells out its argument types.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>

#include "arrays.hpp"
#include "contestants.hpp"

namespace xnnpack {
namespace {

using Handle = std::shared_ptr<void>;
using Sizes = std::vector<size_t>;
constexpr uint32_t no_flags = 0;
constexpr void* none = nullptr;

void* library;
Handle current_pool;

template <class Result, class... Arguments>
auto function(const std::string& name) {
  void* address = dlsym(library, name.c_str());
  if (!address) throw std::runtime_error("XNNPACK has no " + name);
  return reinterpret_cast<Result (*)(Arguments...)>(address);
}

void check_status(int status, const char* name) {
  if (status != 0) [[unlikely]] throw Refused(name + (" gave status " + std::to_string(status)));
}

template <class... Arguments>
void call(const std::string& name, Arguments... arguments) {
  check_status(function<int, Arguments...>(name)(arguments...), name.c_str());
}

// Calls xnn_create_`name`, whose last argument receives an object of this kind.
template <class... Arguments>
Handle create(const std::string& kind, const std::string& name, Arguments... arguments) {
  void* object;
  call("xnn_create_" + name, arguments..., &object);
  return {object, function<int, void*>("xnn_delete_" + kind)};
}

// An operator's life: the constructor creates it, `reshape` and `loop` follow.
class Operator {
 public:
  template <class... Arguments>
  explicit Operator(const std::string& name, Arguments... arguments)
      : name_(name), op_(create("operator", name, arguments..., no_flags)) {}

  template <class... Arguments>
  Operator& reshape(Arguments... arguments) {
    call("xnn_reshape_" + name_, op_.get(), arguments..., current_pool.get());
    return *this;
  }

  template <class... Buffers>
  Loop loop(Buffers... buffers) {
    call("xnn_setup_" + name_, op_.get(), buffers...);
    return repeat([run = function<int, void*, void*>("xnn_run_operator"), op = op_, pool = current_pool] {
      check_status(run(op.get(), pool.get()), "xnn_run_operator");
    });
  }

 private:
  std::string name_;
  Handle op_;
};

const std::map<uint32_t, int> datatypes = {{tc_datatype_fp32, 1},
                                           {tc_datatype_fp16, 2},
                                           {tc_datatype_int8, 3},
                                           {tc_datatype_int32, 11},
                                           {tc_datatype_bf16, 14}};

const std::map<uint32_t, int> reduce_ops = {
    {tc_reduce_op_sum, 0}, {tc_reduce_op_mean, 2}, {tc_reduce_op_maximum, 4}, {tc_reduce_op_minimum, 5}};

const std::map<uint32_t, int> unary_ops = {
    {tc_unary_op_abs, 0},      {tc_unary_op_approxgelu, 1},  {tc_unary_op_bankers_rounding, 2},
    {tc_unary_op_ceiling, 3},  {tc_unary_op_clamp, 4},       {tc_unary_op_relu, 4},
    {tc_unary_op_convert, 5},  {tc_unary_op_cosine, 6},      {tc_unary_op_elu, 7},
    {tc_unary_op_exp, 8},      {tc_unary_op_floor, 9},       {tc_unary_op_gelu, 10},
    {tc_unary_op_hardswish, 11}, {tc_unary_op_leaky_relu, 12}, {tc_unary_op_log, 13},
    {tc_unary_op_negate, 14},  {tc_unary_op_reciprocal_square_root, 15}, {tc_unary_op_sigmoid, 16},
    {tc_unary_op_sine, 17},    {tc_unary_op_square_root, 18}, {tc_unary_op_square, 19},
    {tc_unary_op_tanh, 20},    {tc_unary_op_bitwise_not, 21}, {tc_unary_op_sign, 25}};

const std::map<uint32_t, int> binary_ops = {
    {tc_binary_op_add, 0},      {tc_binary_op_subtract, 1},           {tc_binary_op_multiply, 2},
    {tc_binary_op_divide, 3},   {tc_binary_op_maximum, 4},            {tc_binary_op_minimum, 5},
    {tc_binary_op_copysign, 6}, {tc_binary_op_squared_difference, 7}, {tc_binary_op_prelu, 8},
    {tc_binary_op_truncating_remainder, 9}, {tc_binary_op_atan2, 10}, {tc_binary_op_pow, 11},
    {tc_binary_op_bitwise_and, 12}, {tc_binary_op_bitwise_or, 13},    {tc_binary_op_bitwise_xor, 14},
    {tc_binary_op_shift_left, 15},  {tc_binary_op_shift_right, 17}};

Sizes sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

// The params start as a relu's, which is a clamp here.
std::array<float, 2> unary_params(const std::vector<tc_scalar>& scalars) {
  std::array<float, 2> params = {0, INFINITY};
  std::ranges::transform(scalars, params.begin(), [](tc_scalar scalar) -> float {
    return scalar.kind == tc_scalar_kind_float ? scalar.real : scalar.integer;
  });
  return params;
}

Loop unary(uint32_t op, const Operation& work) {
  if (!unary_ops.contains(op)) return {};
  const Array &input = work.inputs[0], &output = work.output;
  size_t count = num_elements(output.dims);
  return Operator("unary_elementwise_nc", unary_ops.at(op), datatypes.at(input.datatype),
                  datatypes.at(output.datatype), unary_params(work.scalars).data(), none, none, none)
      .reshape(size_t{1}, count, count, count)
      .loop(input.data, output.data);
}

Loop binary(const Operation& work) {
  if (!binary_ops.contains(work.op) || work.inputs[0].datatype != work.output.datatype) return {};
  Sizes a = sizes_of(work.inputs[0].dims), b = sizes_of(work.inputs[1].dims);
  return Operator("binary_elementwise_nd", binary_ops.at(work.op), datatypes.at(work.output.datatype), none, none, none)
      .reshape(a.size(), a.data(), b.size(), b.data())
      .loop(work.inputs[0].data, work.inputs[1].data, work.output.data);
}

std::string bits_of(const Array& array) { return std::to_string(8 * element_size(array.datatype)); }

Loop copy(const Array& input, const Array& output) {
  std::string bits = bits_of(input);
  size_t count = num_elements(input.dims), rank = input.dims.size();
  if (input.strides == output.strides) {
    return Operator("copy_nc_x" + bits).reshape(size_t{1}, count, count, count).loop(input.data, output.data);
  }
  Sizes axes(rank), shape(rank), permutation(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) { return input.strides[axis]; });
  for (size_t place = 0; place < rank; place++) {
    shape[place] = input.dims[axes[place]];
    permutation[axes[place]] = place;
  }
  return Operator("transpose_nd_x" + bits)
      .reshape(rank, shape.data(), permutation.data())
      .loop(input.data, output.data);
}

Loop reduce(const Operation& work) {
  if (!reduce_ops.contains(work.op)) return {};
  Sizes dims = sizes_of(work.inputs[0].dims);
  size_t workspace_size = 0;
  Operator op("reduce_nd", reduce_ops.at(work.op), datatypes.at(work.output.datatype), none, none);
  op.reshape(work.axes.size(), work.axes.data(), dims.size(), dims.data(), &workspace_size);
  // It always reports a size, but given a workspace that it does not need, it calls a NULL kernel.
  bool widens =
      work.output.datatype == tc_datatype_fp16 && (work.op == tc_reduce_op_sum || work.op == tc_reduce_op_mean);
  void* workspace = widens ? new_array(tc_datatype_uint8, {int64_t(workspace_size)}).data : none;
  return op.loop(workspace, work.inputs[0].data, work.output.data);
}

Loop softmax(const Operation& work) {
  const Array& x = work.inputs[0];
  if (x.datatype == tc_datatype_bf16 || work.axes[0] + 1 != std::ssize(x.dims)) return {};
  size_t width = x.dims.back();
  return Operator("softmax_nc_f" + bits_of(x))
      .reshape(width, width, width, num_elements(x.dims) / width)
      .loop(x.data, work.output.data);
}

// A copy for each input, as in its graphs.
Loop concatenate(const Operation& work) {
  auto width_of = [&](const Array& array) -> size_t { return array.dims[work.axes[0]] * array.strides[work.axes[0]]; };
  std::vector<Loop> copies;
  char* place = static_cast<char*>(work.output.data);
  for (const Array& x : work.inputs) {
    size_t width = width_of(x);
    copies.push_back(Operator("copy_nc_x" + bits_of(x))
                         .reshape(num_elements(x.dims) / width, width, width, width_of(work.output))
                         .loop(x.data, place));
    place += width * element_size(x.datatype);
  }
  return repeat([copies] {
    for (const Loop& copy : copies) copy(1);
  });
}

Loop pad(const Operation& work) {
  if (work.op != tc_pad_op_constant) return {};
  const Array& x = work.inputs[0];
  Sizes dims = sizes_of(x.dims), before(dims.size()), after(dims.size());
  for (size_t i = 0; i < work.axes.size(); i++) {
    before[work.axes[i]] = work.scalars[2 * i].integer;
    after[work.axes[i]] = work.scalars[2 * i + 1].integer;
  }
  uint32_t zero = 0;
  return Operator("constant_pad_nd_x" + bits_of(x), &zero)
      .reshape(dims.size(), dims.data(), before.data(), after.data())
      .loop(x.data, work.output.data);
}

Loop static_quantization(const Operation& work) {
  if (!work.inputs[1].dims.empty()) return {};
  const Array& x = work.inputs[0];
  tc_quantization_params params = {*static_cast<int8_t*>(work.inputs[2].data),
                                   *static_cast<float*>(work.inputs[1].data)};
  bool is_quantized = work.kind == Kind::dequantize;
  size_t count = num_elements(x.dims);
  return Operator("unary_elementwise_nc", unary_ops.at(tc_unary_op_convert), datatypes.at(x.datatype),
                  datatypes.at(work.output.datatype), none, none, is_quantized ? &params : none,
                  is_quantized ? none : &params)
      .reshape(size_t{1}, count, count, count)
      .loop(x.data, work.output.data);
}

bool is_contiguous(const Array& array) { return array.strides == contiguous_strides(array.dims); }

}  // namespace

std::string start() {
  const char* path = getenv("XNNPACK_LIBRARY");
  if (!path) throw std::runtime_error("XNNPACK_LIBRARY is not set; benches/run sets it");
  // Without DEEPBIND it would bind libtorch's copies of cpuinfo and pthreadpool.
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (!library) throw std::runtime_error(dlerror());
  call("xnn_initialize", none);
  return std::filesystem::path(path).parent_path().filename();
}

void set_num_threads(int count) {
  void* pool = count > 1 ? function<void*, size_t>("pthreadpool_create")(count) : nullptr;
  current_pool = Handle(pool, function<void, void*>("pthreadpool_destroy"));
}

Loop operation(const Operation& work) {
  if (work.kind == Kind::copy && work.inputs[0].datatype == work.output.datatype)
    return copy(work.inputs[0], work.output);
  if (!datatypes.contains(work.output.datatype) || !std::ranges::all_of(work.inputs, is_contiguous)) return {};
  // Its params for these are floats.
  if (work.output.datatype == tc_datatype_int32 && (work.op == tc_unary_op_clamp || work.op == tc_unary_op_relu) &&
      work.kind == Kind::unary) {
    return {};
  }
  switch (work.kind) {
    case Kind::copy: return unary(tc_unary_op_convert, work);
    case Kind::unary: return unary(work.op, work);
    case Kind::binary: return binary(work);
    case Kind::reduce: return work.output.datatype == tc_datatype_bf16 ? Loop() : reduce(work);
    case Kind::softmax: return softmax(work);
    case Kind::concatenate: return concatenate(work);
    case Kind::pad: return pad(work);
    case Kind::quantize:
    case Kind::dequantize: return static_quantization(work);
    default: return {};
  }
}

Loop unprepared_binary(const Operation& work) {
  Handle op = create("operator", "binary_elementwise_nd", binary_ops.at(work.op), datatypes.at(work.output.datatype),
                     none, none, none, no_flags);
  auto reshape =
      function<int, void*, size_t, const size_t*, size_t, const size_t*, void*>("xnn_reshape_binary_elementwise_nd");
  auto setup = function<int, void*, void*, void*, void*>("xnn_setup_binary_elementwise_nd");
  auto run = function<int, void*, void*>("xnn_run_operator");
  return repeat([=, a = sizes_of(work.inputs[0].dims), b = sizes_of(work.inputs[1].dims)] {
    check_status(reshape(op.get(), a.size(), a.data(), b.size(), b.data(), none), "xnn_reshape_binary_elementwise_nd");
    check_status(setup(op.get(), work.inputs[0].data, work.inputs[1].data, work.output.data),
                 "xnn_setup_binary_elementwise_nd");
    check_status(run(op.get(), none), "xnn_run_operator");
  });
}

Loop quantize(const Array& input, const Array& output, const Array& params) {
  size_t num_rows = input.dims[0], width = input.dims[1];
  return Operator(input.datatype == tc_datatype_fp16 ? "convert_nc_f16_qd8" : "convert_nc_f32_qd8")
      .reshape(num_rows, width, width, width)
      .loop(input.data, output.data, /*row sums*/ none, params.data);
}

Loop chain(const Chain& work) {
  enum : uint32_t { internal, external_input, external_output, no_id = UINT32_MAX };
  struct Binding {
    uint32_t id;
    void* data;
  };
  uint32_t output_id = work.inputs.size();
  Handle subgraph = create("subgraph", "subgraph", output_id + 1, no_flags);
  Sizes dims = sizes_of(work.output.dims);
  auto define_value = [&](uint32_t id, uint32_t role) {
    call("xnn_define_tensor_value", subgraph.get(), datatypes.at(work.output.datatype), dims.size(), dims.data(), none,
         id, role, &id);
    return id;
  };
  std::vector<Binding> bindings = {{define_value(output_id, external_output), work.output.data}};
  for (uint32_t id = 0; id < output_id; id++)
    bindings.push_back({define_value(id, external_input), work.inputs[id].data});
  uint32_t previous = 0;
  for (const Link& link : work.links) {
    uint32_t next = &link == &work.links.back() ? output_id : define_value(no_id, internal);
    if (link.kind == Kind::unary) {
      call("xnn_define_unary", subgraph.get(), unary_ops.at(link.op), unary_params({}).data(), previous, next,
           no_flags);
    } else {
      call("xnn_define_binary", subgraph.get(), binary_ops.at(link.op), none, previous, uint32_t(link.input), next,
           no_flags);
    }
    previous = next;
  }
  Handle runtime = create("runtime", "runtime_v2", subgraph.get(), current_pool.get(), no_flags);
  auto prepare = [=,
                  reshape_value = function<int, void*, uint32_t, size_t, const size_t*>("xnn_reshape_external_value"),
                  reshape = function<int, void*>("xnn_reshape_runtime"),
                  setup = function<int, void*, size_t, const Binding*>("xnn_setup_runtime_v2")](const Sizes& shape) {
    for (uint32_t id = 0; id < output_id; id++) {
      check_status(reshape_value(runtime.get(), id, shape.size(), shape.data()), "xnn_reshape_external_value");
    }
    check_status(reshape(runtime.get()), "xnn_reshape_runtime");
    check_status(setup(runtime.get(), bindings.size(), bindings.data()), "xnn_setup_runtime_v2");
  };
  prepare(dims);
  std::vector<Sizes> shapes;
  std::ranges::transform(work.shapes, std::back_inserter(shapes), sizes_of);
  return repeat([=, invoke = function<int, void*>("xnn_invoke_runtime"), pool = current_pool, turn = 0u]() mutable {
    if (!shapes.empty()) prepare(shapes[turn++ % shapes.size()]);
    check_status(invoke(runtime.get()), "xnn_invoke_runtime");
  });
}

}  // namespace xnnpack
