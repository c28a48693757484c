#include "difference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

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

// The last value of a stack is the kernel's output, or a list of them.
static std::vector<Result> returned(const runtime::EValue& value) {
  if (!value.isTensorList()) return {Result(value)};
  std::vector<Result> results;
  for (const auto& tensor : value.toTensorList()) results.emplace_back(tensor);
  return results;
}

void Difference::add_call(runtime::OpFunction stock, runtime::OpFunction ours, runtime::KernelRuntimeContext& context,
                          runtime::Span<runtime::EValue*> stack) {
  // A kernel may work in place, so whatever the first one changes is put back.
  std::vector<std::pair<char*, std::vector<char>>> saved;
  for (const runtime::EValue* value : stack) {
    char* data = value->isTensor() ? static_cast<char*>(value->toTensor().mutable_data_ptr()) : nullptr;
    if (data != nullptr) saved.emplace_back(data, std::vector<char>(data, data + value->toTensor().nbytes()));
  }
  stock(context, stack);
  if (context.failure_state() != runtime::Error::Ok) return;
  const auto expected = returned(*stack[stack.size() - 1]);
  for (const auto& [data, bytes] : saved) {
    if (!std::equal(bytes.begin(), bytes.end(), data)) std::memcpy(data, bytes.data(), bytes.size());
  }
  ours(context, stack);
  const auto actual = returned(*stack[stack.size() - 1]);
  for (size_t index = 0; index < expected.size(); index++) add(expected[index], actual[index]);
}
