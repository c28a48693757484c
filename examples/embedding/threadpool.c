// The library's work on the host's threads, here OpenMP's. The library starts none of its own.
#include "../check.h"

enum { NUM_THREADS = 2, LENGTH = 1 << 22 };

static void parallel_for(void* context, size_t count, tc_task_fn task, void* task_context) {
  ++*(int*)context;
#pragma omp parallel for num_threads(count)
  for (size_t index = 0; index < count; index++) task(task_context, index);
}

int main(void) {
  int num_regions = 0;
  tc_threadpool_t pool;
  check(tc_wrap_threadpool(NUM_THREADS, parallel_for, &num_regions, 0, &pool));

  // Small work stays on the calling thread.
  tc_tensor_t tensor;
  check(tc_create_tensor(tc_datatype_fp32, 1, (int64_t[]){16}, NULL, &tensor));
  check(tc_fill(tensor, tc_scalar_int(3), 0, pool));
  EXPECT(num_regions == 0);

  check(tc_resize(tensor, 1, (int64_t[]){LENGTH}, tc_memory_format_default));
  check(tc_fill(tensor, tc_scalar_int(3), 0, pool));
  check(tc_binary(tc_binary_op_multiply, tensor, tensor, tensor, 0, pool));
  EXPECT(num_regions > 0 && ((float*)describe(tensor).data)[LENGTH - 1] == 9);

  check(tc_delete_tensor(tensor));
  check(tc_delete_threadpool(pool));
  return EXIT_SUCCESS;
}
