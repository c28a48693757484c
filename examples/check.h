// What the examples do about a failure: say why, and stop.
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <tensorcore.h>

static inline tc_status check(tc_status status) {
  if (status == tc_status_success || status == tc_status_reallocation_required) return status;
  fprintf(stderr, "%s: %s\n", tc_status_name(status), tc_get_last_error());
  exit(EXIT_FAILURE);
}

static inline void expect_at(const char* file, int line, const char* text, bool holds) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
  exit(EXIT_FAILURE);
}

#define EXPECT(...) expect_at(__FILE__, __LINE__, #__VA_ARGS__, (__VA_ARGS__))

static inline tc_tensor_info describe(tc_tensor_t tensor) {
  tc_tensor_info info = {.struct_size = sizeof info};
  check(tc_get_tensor_info(tensor, &info));
  return info;
}

#endif
