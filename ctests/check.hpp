// The harness for tensorcore.hpp. Each test is built with exceptions and without.
#ifndef CHECK_HPP
#define CHECK_HPP

#include <tensorcore.hpp>
#include <vector>

#include "check.h"

using namespace tensorcore;

inline const Status& status_of(const Status& status) { return status; }
template <class T>
const Status& status_of(const Result<T>& result) {
  return result.status();
}

inline void check_failure_at(const char* file, int line, const Status& status, tc_status code, const char* message) {
  if (!status.ok() && status.code() == code && strstr(status.message(), message)) return;
  printf("%s:%d: gave %s with \"%s\", not %s with \"%s\"\n", file, line, tc_status_name(status.code()),
         status.message(), tc_status_name(code), message);
  num_failed_checks++;
}

// The Status or Result has the code tc_status_<code>, and a message that contains `message`.
#define FAILURE(code, message, ...) \
  check_failure_at(__FILE__, __LINE__, status_of(__VA_ARGS__), tc_status_##code, message)

template <class T>
bool holds(const Tensor& tensor, const std::vector<T>& expected) {
  const Span<const T> actual = tensor.data<const T>().value();
  return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end());
}

#endif
