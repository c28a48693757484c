// What takes too much time or memory for every change: see docs/testing.md.
#include <unistd.h>

#include "../graphs.h"

static long resident_bytes(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE);
}

TEST(a_hundred_million_cycles_leave_memory_flat) {
  tc_tensor_t first = counting(DIMS(4)), tensor = NULL;
  DELETE(first);
  long before = 0, num_wrong = 0;
  for (long cycle = 0; cycle < 100000000; cycle++) {
    if (cycle == 1000 || cycle == 2000) before = resident_bytes();
    num_wrong += tc_create_tensor(tc_datatype_fp32, DIMS(4), NULL, &tensor) || tensor == first || tc_delete_tensor(tensor);
  }
  long growth = resident_bytes() - before;
  printf("resident memory grew by %ld bytes\n", growth);
  CHECK(num_wrong == 0 && growth < 1 << 16);
  tensor = counting(DIMS(4));
  REFUSED(tc_delete_tensor(first), "not a live tensor handle");
  DELETE(tensor);
}

enum { NUM_COLUMNS = 65537, NUM_ROWS = 65536 + 3 };

// Row `r` must be `row` with `r * step` added to each element.
static bool rows_are(tc_tensor_t matrix, const uint8_t* row, size_t step) {
  static uint8_t expected[256][NUM_COLUMNS];
  for (size_t index = 0; index < sizeof expected; index++) {
    expected[index / NUM_COLUMNS][index % NUM_COLUMNS] = (uint8_t)(row[index % NUM_COLUMNS] + index / NUM_COLUMNS * step);
  }
  const uint8_t* data = info_of(matrix).data;
  for (size_t index = 0; index < NUM_ROWS; index++) {
    if (memcmp(data + index * NUM_COLUMNS, expected[index % 256], NUM_COLUMNS)) return false;
  }
  return true;
}

TEST(fill_copy_and_add_on_more_than_2_to_the_32_elements) {
  static uint8_t sevens[NUM_COLUMNS], pattern[NUM_COLUMNS], doubled[NUM_COLUMNS], numbers[NUM_ROWS];
  for (size_t index = 0; index < NUM_COLUMNS; index++) doubled[index] = (uint8_t)(2 * (pattern[index] = index % 251));
  for (size_t index = 0; index < NUM_ROWS; index++) numbers[index] = (uint8_t)index;
  tc_tensor_t row = tensor_of(tc_datatype_uint8, DIMS(NUM_COLUMNS), pattern);
  tc_tensor_t column = tensor_of(tc_datatype_uint8, DIMS(NUM_ROWS, 1), numbers);
  tc_tensor_t a = new_tensor(tc_datatype_uint8, DIMS(NUM_ROWS, NUM_COLUMNS));
  tc_tensor_t b = new_tensor(tc_datatype_uint8, DIMS(NUM_ROWS, NUM_COLUMNS));
  tc_threadpool_t pool = NULL;
  OK(tc_create_threadpool(2, 0, &pool));
  CHECK(info_of(a).num_elements > 1ll << 32);
  OK(tc_fill(a, tc_scalar_int(7), 0, NULL));
  CHECK(rows_are(a, memset(sevens, 7, sizeof sevens), 0));
  OK(tc_binary(tc_binary_op_add, row, column, a, 0, pool));
  CHECK(rows_are(a, pattern, 1));
  OK(tc_copy(a, b, 0, NULL));
  CHECK(rows_are(b, pattern, 1));
  OK(tc_binary(tc_binary_op_add, a, b, b, 0, NULL));
  CHECK(rows_are(b, doubled, 2));
  OK(tc_delete_threadpool(pool));
  DELETE(row, column, a, b);
}

static void no_threads(void* context, size_t count, tc_task_fn task, void* task_context) {
  (void)context;
  while (count--) task(task_context, count);
}

// All kinds share this code, and pools take the least memory.
TEST(the_limit_on_handles) {
  enum { LIMIT = 1 << 26 };
  tc_threadpool_t* pools = malloc((LIMIT + 1) * sizeof *pools);
  size_t count = 0;
  while (count <= LIMIT && !tc_wrap_threadpool(1, no_threads, NULL, 0, &pools[count])) count++;
  CHECK(count == LIMIT && strstr(tc_get_last_error(), "67108864"));
  FAILS(tc_create_threadpool(1, 0, &pools[LIMIT]), out_of_memory, "67108864");
  OK(tc_delete_threadpool(pools[0]));
  OK(tc_create_threadpool(1, 0, &pools[0]));
  while (count--) OK(tc_delete_threadpool(pools[count]));
  free(pools);
}

static tc_status do_nothing(void* context, const tc_run_call* call) {
  (void)context, (void)call;
  return tc_status_success;
}

TEST(the_limits_on_values_and_nodes) {
  enum { LIMIT = 1 << 21 };
  const tc_custom_node node = {.struct_size = sizeof node, .run = do_nothing};
  begin_graph();
  uint32_t last = input();
  for (int count = 2; count < LIMIT; count++) last = negate(last, inner());
  negate(last, output());
  FAILS(tc_define_value(graph, tc_datatype_fp32, 0, &last), unsupported_parameter, "limit of 2097152");
  OK(tc_define_custom(graph, &node, 0, NULL, 0, NULL, 0));
  FAILS(tc_define_custom(graph, &node, 0, NULL, 0, NULL, 0), unsupported_parameter, "limit of 2097152");
  tc_runtime_t runtime = end_graph();
  float x[] = {1, 2}, y[2];
  SET_SHAPE(runtime, 0, 2);
  RUN(runtime, BIND(0, x), BIND(LIMIT - 1, y));
  CHECK(HOLDS(y, -1, -2));
  OK(tc_delete_runtime(runtime));
}
