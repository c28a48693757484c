#include "difference.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "inputs.hpp"

namespace runtime = executorch::runtime;

Result::Result(const runtime::EValue& value) : numbers(numbers_of(value)) {
  if (value.isTensor()) shape.assign(value.toTensor().sizes().begin(), value.toTensor().sizes().end());
}

void Difference::add(const Result& stock, const Result& ours) {
  if (stock.shape != ours.shape) {
    absolute = relative = INFINITY;
    return;
  }
  double largest = 0, magnitude = 0;
  for (size_t index = 0; index < stock.numbers.size(); index++) {
    const double a = stock.numbers[index], b = ours.numbers[index];
    if (std::isfinite(a))
      magnitude = std::max(magnitude, std::fabs(a));
    else
      not_finite++;
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    largest = std::isnan(a - b) ? INFINITY : std::max(largest, std::fabs(a - b));
  }
  if (largest > 0 && largest / magnitude > relative) absolute = largest, relative = largest / magnitude;
}

void Difference::add_call(runtime::OpFunction stock, runtime::OpFunction ours, runtime::KernelRuntimeContext& context,
                          runtime::Span<runtime::EValue*> stack) {
  // The stack ends with the output, or with a list of them. Of several that are arguments of their own, only the first
  // counts: a norm's mean is often 0 but for rounding, and the indices of equal elements are in no fixed order.
  const runtime::EValue& last = *stack[stack.size() - 1];
  std::vector<executorch::aten::Tensor> tensors;
  size_t end = stack.size();
  if (last.isTensorList() && stack[end - 2]->isTensor()) end -= last.toTensorList().size();
  for (size_t place = 0; place < end; place++) {
    if (stack[place]->isTensor()) tensors.push_back(stack[place]->toTensor());
  }
  if (end == stack.size() && last.isTensorList()) {
    tensors.insert(tensors.end(), last.toTensorList().begin(), last.toTensorList().end());
  }

  // A kernel may work in place, as on a cache. So whatever the first one changes is a result, and is put back.
  std::vector<std::string> before;
  const auto bytes_of = [](const executorch::aten::Tensor& tensor) {
    const char* data = tensor.const_data_ptr<char>();
    return data == nullptr ? std::string_view() : std::string_view(data, tensor.nbytes());
  };
  for (const auto& tensor : tensors) before.emplace_back(bytes_of(tensor));
  stock(context, stack);
  if (context.failure_state() != runtime::Error::Ok) return;
  std::vector<std::optional<Result>> expected(tensors.size());
  for (size_t index = 0; index < tensors.size(); index++) {
    if (bytes_of(tensors[index]) != before[index]) expected[index].emplace(tensors[index]);
  }
  for (size_t index = 0; index < tensors.size(); index++) {
    if (expected[index]) before[index].copy(tensors[index].mutable_data_ptr<char>(), before[index].size());
  }

  ours(context, stack);
  for (size_t index = 0; index < tensors.size(); index++) {
    const auto& tensor = tensors[index];
    if (!expected[index] && bytes_of(tensor) != before[index]) {
      // The stock kernel found its result there already.
      const std::string after(bytes_of(tensor));
      before[index].copy(tensor.mutable_data_ptr<char>(), before[index].size());
      expected[index].emplace(tensor);
      after.copy(tensor.mutable_data_ptr<char>(), after.size());
    }
    if (expected[index]) add(*expected[index], Result(tensor));
  }
}
