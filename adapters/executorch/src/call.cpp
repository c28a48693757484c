#include "call.hpp"

#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/platform/log.h>

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <string>

namespace tensorcore::executorch {

using ::executorch::runtime::Error;

bool Call::change_shape(Output& out, Ints shape) {
  if (shape.size() != static_cast<size_t>(out.rank)) return false;
  ::executorch::aten::SizesType sizes[TC_MAX_DIMS];
  for (size_t axis = 0; axis < shape.size(); axis++) {
    if (shape[axis] < 0 || shape[axis] > INT32_MAX) {
      return fail("the output's dim %zu would be %" PRId64, axis, shape[axis]);
    }
    sizes[axis] = static_cast<int32_t>(shape[axis]);
  }
  // This logs both shapes.
  if (::executorch::runtime::resize_tensor(out.tensor, {sizes, shape.size()}) != Error::Ok) {
    return fail("the output cannot take the result's shape");
  }
  out.assign(out.tensor);
  return true;
}

bool Call::resize(Output& out, const tc_operator& op, Arrays inputs) {
  tc_shape shape;
  return accept(tc_infer_operator(&op, inputs.size(), inputs.data(), 1, nullptr, &shape)) &&
         resize(out, Ints(shape.dims, shape.num_dims));
}

bool Call::look(const tc_operator& op, const Array& input, const Array& result) {
  const tc_array from = input, to = result;
  return accept(tc_run_operator(&op, 1, &from, 1, &to, 0, threads_for(Arrays(from), {})));
}

bool Call::accept(tc_status status) {
  if (status == tc_status_success) return true;
  was_refused_ = true;
  // After a write the stock kernel cannot start again: an input may lie in the output.
  const bool is_final =
      has_written_ || (status == tc_status_invalid_parameter ? committed_ : status != tc_status_unsupported_parameter);
  return is_final && fail("%s", tc_get_last_error());
}

bool Call::fail(const char* format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  ET_LOG(Error, "tensorcore: %s: %s", conversion.name, message);
  context_.fail(Error::InvalidArgument);
  return false;
}

void Call::fail_for_arguments() {
  if (was_refused_) return void(fail("%s", tc_get_last_error()));
  std::string tensors;
  for (const EValue* value : stack) {
    if (!value->isTensor()) continue;
    tensors.append(" ").append(::executorch::runtime::toString(value->toTensor().scalar_type()));
    for (auto dim : value->toTensor().sizes()) tensors += "[" + std::to_string(dim) + "]";
  }
  fail("these %zu arguments do not suit it; the tensors are%s", stack.size(), tensors.c_str());
}

void Call::explain() {
  if (was_refused_) ET_LOG(Error, "tensorcore: %s: %s", conversion.name, tc_get_last_error());
}

}  // namespace tensorcore::executorch
