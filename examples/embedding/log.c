// Warnings and errors in the host's log. Without a callback the library is silent.
#include "../check.h"

static _Atomic int num_warnings, num_errors;

// Runs on the thread whose call has something to say.
static void write_line(void* context, tc_log_level level, const char* message) {
  bool is_error = level == tc_log_level_error;
  ++*(is_error ? &num_errors : &num_warnings);
  fprintf(context, "[%s] %s\n", is_error ? "error" : "warning", message);
}

int main(void) {
  check(tc_set_log_callback(write_line, stdout));

  tc_tensor_t tensor;
  check(tc_create_tensor(tc_datatype_fp32, 1, (int64_t[]){2}, NULL, &tensor));
  check(tc_resize_output(tensor, 1, (int64_t[]){3}, 0));
  EXPECT(tc_resize(tensor, 1, (int64_t[]){-1}, tc_memory_format_default) == tc_status_invalid_parameter);
  EXPECT(num_warnings == 1 && num_errors == 1);

  check(tc_delete_tensor(tensor));
  check(tc_set_log_callback(NULL, NULL));
  return EXIT_SUCCESS;
}
