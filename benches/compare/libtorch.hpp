// What the files that call libtorch share. They use its public C++ interface, in InferenceMode.
#pragma once

#define TORCH_ASSERT_ONLY_METHOD_OPERATORS
#include <ATen/core/Tensor.h>

#include "contestants.hpp"

namespace libtorch {

using at::Tensor;

Tensor tensor_of(const Array& array);
std::vector<Tensor> tensors_of(const Arrays& arrays);
std::vector<at::Scalar> scalars_of(const std::vector<tc_scalar>& scalars);

inline Tensor plain(const Tensor& tensor) { return tensor.is_quantized() ? tensor.int_repr() : tensor; }

inline bool has_strides_of(const Tensor& tensor, const Tensor& other) {
  for (int64_t axis = 0; axis < tensor.dim(); axis++) {
    if (tensor.size(axis) > 1 && tensor.stride(axis) != other.stride(axis)) return false;
  }
  return true;
}

// Repeats `call(out)`, which writes `out` or, where libtorch's quickest form allocates, replaces it.
template <class Call>
Loop loop_into(const Array& output, Call call) {
  return [call, target = tensor_of(output), out = tensor_of(output)](size_t repetitions) mutable {
    try {
      for (size_t i = 0; i < repetitions; i++) {
        call(out);
        // An operator without an `_out` form chooses its result's strides, and is not done until it has the given ones.
        if (out.data_ptr() != target.data_ptr() && !has_strides_of(out, target)) target.copy_(plain(out));
      }
    } catch (const c10::Error& error) {
      throw Refused(error.what_without_backtrace());
    }
    if (repetitions == 0 && out.data_ptr() != target.data_ptr()) target.copy_(plain(out));
  };
}

// The kinds from add_scaled on.
Loop general_operation(const Operation& work);

}  // namespace libtorch
