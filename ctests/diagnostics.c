// Statuses, the last error and the log.
#include <pthread.h>

#include "host.h"
#include "tensors.h"

static tc_status fail_with(uint32_t datatype) {
  size_t size;
  return tc_get_element_size(datatype, &size);
}

TEST(statuses_have_xnnpacks_values_and_their_names) {
  const char* names[] = {"success",       "unknown", "invalid_parameter", "invalid_state", "unsupported_parameter",
                         "unknown",       "out_of_memory", "reallocation_required", "unknown"};
  for (uint32_t status = 0; status < 9; status++) CHECK(!strcmp(tc_status_name(status), names[status]));
  CHECK(!strcmp(tc_status_name(100), "internal_error") && !strcmp(tc_status_name(UINT32_MAX), "unknown"));
}

TEST(the_header_and_the_library_name_the_same_release) {
  char version[32];
  snprintf(version, sizeof version, "%d.%d.%d", TC_VERSION_MAJOR, TC_VERSION_MINOR, TC_VERSION_PATCH);
  CHECK(!strcmp(tc_get_version(), version));
#if TC_VERSION < 200 || TC_VERSION != TC_VERSION_MAJOR * 10000 + TC_VERSION_MINOR * 100 + TC_VERSION_PATCH
#error TC_VERSION is not made of its parts
#endif
}

TEST(the_environment_chooses_the_instruction_set) {
  const char* asked = getenv("TENSORCORE_ISA");
  if (!asked) SKIP("TENSORCORE_ISA is not set");
  CHECK(!strcmp(tc_get_isa(), asked));
}

static void* fail_on_another_thread(void* unused) {
  CHECK(!strcmp(tc_get_last_error(), ""));
  REFUSED(fail_with(98), "98");
  return unused;
}

TEST(the_last_error_is_the_threads_own_and_outlives_a_success) {
  pthread_t thread;
  REFUSED(fail_with(99), "");
  CHECK(!pthread_create(&thread, NULL, fail_on_another_thread, NULL) && !pthread_join(thread, NULL));
  OK(fail_with(tc_datatype_fp32));
  CHECK(!strcmp(tc_get_last_error(), "tc_get_element_size: 99 is not a tc_datatype"));
}

TEST(failures_are_logged_until_the_callback_is_removed) {
  transcript log = {0};
  OK(tc_set_log_callback(record_message, &log));
  REFUSED(fail_with(0), "0 is not");
  CHECK(log.errors == 1 && log.warnings == 0 && !strcmp(log.last, tc_get_last_error()));
  OK(tc_set_log_callback(NULL, NULL));
  REFUSED(fail_with(18), "18 is not");
  CHECK(log.errors == 1);
}

TEST(reallocation_required_is_not_a_failure) {
  transcript log = {0};
  REFUSED(fail_with(77), "77");
  OK(tc_set_log_callback(record_message, &log));
  tc_value_extent extent = {.datatype = tc_datatype_fp32};
  FAILS(tc_propagate_elementwise(1, SHAPE(2), 0, 0, &extent), reallocation_required, "77 is not");
  OK(tc_set_log_callback(NULL, NULL));
  CHECK(log.errors == 0 && log.warnings == 0);
}

static int num_messages;

static void use_the_tensor_and_fail(void* tensor, tc_log_level level, const char* message) {
  (void)level;
  num_messages++;
  CHECK(HAS_SHAPE(tensor, 3));
  REFUSED(fail_with(55), "55");
  CHECK(strstr(message, "[3]") != NULL);
}

TEST(the_log_callback_may_call_the_library_and_even_fail) {
  tc_tensor_t tensor = counting(DIMS(2));
  OK(tc_set_log_callback(use_the_tensor_and_fail, tensor));
  OK(tc_resize_output(tensor, DIMS(3), 0));
  REFUSED(tc_resize_output(tensor, DIMS(4), TC_FLAG_STRICT_OUTPUT), "tc_resize_output: ");
  OK(tc_set_log_callback(NULL, NULL));
  CHECK(num_messages == 2);
  DELETE(tensor);
}

static void remove_itself(void* context, tc_log_level level, const char* message) {
  record_message(context, level, message);
  OK(tc_set_log_callback(NULL, NULL));
}

TEST(the_log_callback_may_remove_itself) {
  transcript log = {0};
  OK(tc_set_log_callback(remove_itself, &log));
  REFUSED(fail_with(40), "40");
  REFUSED(fail_with(41), "41");
  CHECK(log.errors == 1);
}
