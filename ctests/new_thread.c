// A thread's first calls, when memory has already run out. They need its own state, which some systems allocate.
#include <pthread.h>

#include "dlpack_types.h"
#include "heap.h"
#include "host.h"
#include "tensors.h"

// The exception of docs/building.md, "What differs".
#if defined(__MINGW32__) || defined(__APPLE__) || defined(__ANDROID__)
#define MAY_LOSE_THE_MESSAGE true
#else
#define MAY_LOSE_THE_MESSAGE false
#endif

static void log_and_fail_again(void* log, tc_log_level level, const char* message) {
  record_message(log, level, message);
  CHECK(tc_reserve_storage(NULL, 1) == tc_status_invalid_parameter);
}

static void* call_without_memory(void* export) {
  DLManagedTensorVersioned* managed = export;
  tc_storage_t storage = NULL;
  fail_allocation(1, true);
  CHECK(!strcmp(tc_get_last_error(), ""));
  FAILS(tc_create_storage(64, NULL, 0, &storage), out_of_memory, MAY_LOSE_THE_MESSAGE ? "" : "could not allocate");
  managed->deleter(managed);
  stop_failing();
  return NULL;
}

TEST(a_failure_has_its_status_and_is_logged_once_and_a_deleter_runs) {
  REQUIRE_HEAP_COUNT();
  transcript log = {0};
  ledger record = {0};
  tc_allocator allocator = allocator_for(&record);
  tc_tensor_t tensor = tensor_with((tc_tensor_options){.allocator = &allocator}, DIMS(4));
  DLManagedTensorVersioned* managed = NULL;
  OK(tc_to_dlpack(tensor, 0, &managed));
  DELETE(tensor);
  pthread_t thread;
  OK(tc_set_log_callback(log_and_fail_again, &log));
  CHECK(!pthread_create(&thread, NULL, call_without_memory, managed) && !pthread_join(thread, NULL));
  OK(tc_set_log_callback(NULL, NULL));
  CHECK(log.errors == 1 && strstr(log.last, "could not allocate") && is_settled(record));
}
