// tensorcore through the C interface of the shared library, with every status checked.
#include "ours.hpp"

#include <cstring>

namespace ours {
namespace {

void* data_of(tc_tensor_t tensor) {
  tc_tensor_info info;
  info.struct_size = sizeof info;
  check(tc_get_tensor_info(tensor, &info));
  return info.data;
}

}  // namespace

void set_num_threads(int count) {
  tc_threadpool_t pool = nullptr;
  if (count > 1) check(tc_create_threadpool(count, 0, &pool));
  current_pool.reset(pool, tc_delete_threadpool);
}

bool has_operator(Kind kind, uint32_t op) {
  const tc_scalar params[] = {tc_scalar_int(1), tc_scalar_int(1)};
  for (tc_datatype datatype : {tc_datatype_fp32, tc_datatype_int32}) {
    Array array = new_owned_array(datatype, {0});
    tc_tensor_t x = array.tensor.get();
    for (size_t count = 0; count <= std::size(params); count++) {
      tc_status status = kind == Kind::unary ? tc_unary(tc_unary_op(op), count, params, x, x, 0, nullptr)
                                             : tc_binary(tc_binary_op(op), x, x, x, 0, nullptr);
      if (status == tc_status_success) return true;
    }
  }
  return false;
}

Loop operation(const Operation& work) {
  if (work.is_general()) return on_arrays(work);
  if (work.op != 0 && !has_operator(work.kind, work.op)) throw Absent();
  return [work, shared_pool = current_pool](size_t repetitions) {
    tc_threadpool_t pool = shared_pool.get();
    tc_tensor_t out = work.output.tensor.get(), in[2] = {};
    for (size_t i = 0; i < work.inputs.size(); i++) in[i] = work.inputs[i].tensor.get();
    const tc_scalar* scalars = work.scalars.data();
    auto run = [&](auto call) { repeat([&] { check(call()); })(repetitions); };
    switch (work.kind) {
      case Kind::fill: return run([=] { return tc_fill(out, *scalars, 0, pool); });
      case Kind::copy: return run([=] { return tc_copy(in[0], out, 0, pool); });
      case Kind::unary:
        return run([&] { return tc_unary(tc_unary_op(work.op), work.scalars.size(), scalars, in[0], out, 0, pool); });
      case Kind::binary: return run([&] { return tc_binary(tc_binary_op(work.op), in[0], in[1], out, 0, pool); });
      case Kind::binary_scalar:
        return run([&] { return tc_binary_scalar(tc_binary_op(work.op), in[0], *scalars, out, 0, pool); });
      default: return;
    }
  };
}

Loop create_and_delete(const Dims& dims) {
  return repeat([dims] {
    tc_tensor_t tensor;
    check(tc_create_tensor(tc_datatype_fp32, dims.size(), dims.data(), nullptr, &tensor));
    check(tc_delete_tensor(tensor));
  });
}

Loop resize(const Dims& larger, const Dims& smaller) {
  return repeat([=, array = new_owned_array(tc_datatype_fp32, larger), shrinks = false]() mutable {
    const Dims& dims = (shrinks = !shrinks) ? smaller : larger;
    check(tc_resize(array.tensor.get(), dims.size(), dims.data(), tc_memory_format_default));
  });
}

Loop view(const Array& base, const Dims& dims, const Dims& strides) {
  return repeat([base, layout = layout_of(dims, strides)] {
    tc_tensor_t tensor;
    check(tc_create_view(base.tensor.get(), &layout, 0, &tensor));
    check(tc_delete_tensor(tensor));
  });
}

Loop grow(const Growth& work) {
  return repeat([work] {
    int64_t width = work.row.dims[0], num_rows = work.firsts.dims[0];
    Array table = new_owned_array(tc_datatype_fp32, {1, width});
    float* data = nullptr;
    for (int64_t row = 0; row < num_rows; row++) {
      int64_t dims[] = {row + 1, width};
      check(tc_resize(table.tensor.get(), 2, dims, tc_memory_format_default));
      data = static_cast<float*>(data_of(table.tensor.get()));
      memcpy(data + row * width, work.row.data, work.row.size);
    }
    for (int64_t row = 0; row < num_rows; row++) static_cast<float*>(work.firsts.data)[row] = data[row * width];
  });
}

Loop quantize(const Array& input, const Array& output, const Array& params) {
  return repeat([=, pool = current_pool] {
    check(tc_quantize_dynamic(input.tensor.get(), 1, output.tensor.get(), input.dims[0],
                              static_cast<tc_quantization_params*>(params.data), 0, pool.get()));
  });
}

}  // namespace ours
