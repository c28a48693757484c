// The calls that a host makes for every operator of a model never touch the heap.
#include "heap.h"
#include "tensors.h"

#define OK_WITHOUT_HEAP(call)             \
  do {                                    \
    long before = num_heap_calls;         \
    OK(call);                             \
    CHECK(num_heap_calls == before);      \
  } while (0)

TEST(pure_functions_allocate_nothing) {
  REQUIRE_HEAP_COUNT();
  tc_layout layout;
  tc_shape shape;
  tc_value_extent extent = {.datatype = tc_datatype_fp32, .size = 1000};
  tc_datatype datatype;
  int64_t count;
  size_t size;
  bool result;
  OK_WITHOUT_HEAP(tc_promote_datatypes(tc_datatype_int8, tc_datatype_fp16, &datatype));
  OK_WITHOUT_HEAP(tc_shape_broadcast(2, (tc_shape[]){*SHAPE(2, 1, 4, 5), *SHAPE(3, 1, 1)}, &shape));
  OK_WITHOUT_HEAP(tc_shape_num_elements(&shape, &count));
  OK_WITHOUT_HEAP(tc_propagate_elementwise(1, &shape, 0, 0, &extent));
  OK_WITHOUT_HEAP(tc_layout_from_format(&shape, tc_memory_format_channels_last, &layout));
  OK_WITHOUT_HEAP(tc_layout_is_contiguous(&layout, tc_memory_format_channels_last, &result));
  OK_WITHOUT_HEAP(tc_layout_permute(&layout, DIMS(0, 2, 3, 1), &layout));
  OK_WITHOUT_HEAP(tc_layout_reshape(&layout, DIMS(-1, 3), &layout));
  OK_WITHOUT_HEAP(tc_layout_slice(&layout, 0, 1, -1, 2, &layout));
  OK_WITHOUT_HEAP(tc_layout_select(&layout, 1, 2, &layout));
  OK_WITHOUT_HEAP(tc_layout_expand(&layout, DIMS(7, -1), &layout));
  OK_WITHOUT_HEAP(tc_layout_is_dense(&layout, &result));
  OK_WITHOUT_HEAP(tc_layout_storage_size(&layout, datatype, &size));
}

TEST(resizing_within_the_storage_allocates_nothing) {
  REQUIRE_HEAP_COUNT();
  tc_tensor_t tensor = counting(DIMS(1000));
  OK_WITHOUT_HEAP(tc_resize(tensor, DIMS(2, 3, 4, 5), tc_memory_format_channels_last));
  OK_WITHOUT_HEAP(tc_resize(tensor, DIMS(5, 4, 3, 2), tc_memory_format_preserve));
  OK_WITHOUT_HEAP(tc_resize_strided(tensor, DIMS(10, 10), LIST(100, 1)));
  OK_WITHOUT_HEAP(tc_resize_axis(tensor, 1, 100));
  OK_WITHOUT_HEAP(tc_resize_output(tensor, DIMS(1000), 0));
  OK_WITHOUT_HEAP(tc_set_strided(tensor, LAYOUT((3, 3), (1, 7), 2)));
  OK_WITHOUT_HEAP(tc_get_tensor_info(tensor, &(tc_tensor_info){.struct_size = sizeof(tc_tensor_info)}));
  DELETE(tensor);
}

TEST(a_small_storage_is_one_block_and_a_middling_one_maps_no_huge_page) {
  REQUIRE_HEAP_COUNT();
  tc_storage_t small = NULL, middling = NULL;
  long before = num_heap_calls;
  heap_size_limit = 16384;
  OK(tc_create_storage(1024, NULL, 0, &small));
  CHECK(num_heap_calls == before + 1);
  OK(tc_reserve_storage(small, 8192));
  OK(tc_create_storage(8192, NULL, 0, &middling));
  heap_size_limit = SIZE_MAX;
  OK(tc_delete_storage(small));
  OK(tc_delete_storage(middling));
}

TEST(small_operator_calls_allocate_nothing) {
  REQUIRE_HEAP_COUNT();
  tc_tensor_t matrix = counting(DIMS(4, 4)), transposed = view_of(matrix, DIMS(4, 4), LIST(1, 4), 0);
  tc_tensor_t row = counting(DIMS(4)), half = new_tensor(tc_datatype_fp16, DIMS(4, 4)), output = counting(DIMS(16));
  tc_threadpool_t pool = NULL;
  OK(tc_create_threadpool(1, 0, &pool));
  OK_WITHOUT_HEAP(tc_fill(half, tc_scalar_int(1), 0, pool));
  OK_WITHOUT_HEAP(tc_copy(transposed, half, 0, pool));
  OK_WITHOUT_HEAP(tc_binary(tc_binary_op_add, matrix, matrix, output, 0, pool));
  OK_WITHOUT_HEAP(tc_binary(tc_binary_op_multiply, half, row, output, 0, pool));
  OK_WITHOUT_HEAP(tc_binary(tc_binary_op_subtract, transposed, row, transposed, 0, pool));
  OK_WITHOUT_HEAP(tc_binary_scalar(tc_binary_op_pow, half, tc_scalar_float(0.3), output, 0, pool));
  OK_WITHOUT_HEAP(tc_unary(tc_unary_op_exp, 0, NULL, matrix, matrix, 0, pool));
  OK_WITHOUT_HEAP(tc_full_like(row, tc_scalar_int(0), tc_memory_format_default, output, 0, pool));
  OK(tc_delete_threadpool(pool));
  DELETE(matrix, transposed, row, half, output);
}

TEST(a_failure_and_its_message_allocate_nothing) {
  REQUIRE_HEAP_COUNT();
  tc_tensor_t tensor = counting(DIMS(2));
  long before = num_heap_calls;
  REFUSED(tc_set_strided(tensor, LAYOUT((3), (1), 0)), "[3]");
  REFUSED(tc_fill(tensor, tc_scalar_float(1e300), 0, NULL), "1e300");
  CHECK(num_heap_calls == before);
  DELETE(tensor);
}

TEST(short_lists_allocate_nothing) {
  REQUIRE_HEAP_COUNT();
  tc_tensor_t tensors[16];
  for (int index = 0; index < 16; index++) tensors[index] = counting(DIMS(index));
  tc_tensor_list list = {16, tensors};
  OK_WITHOUT_HEAP(tc_foreach_check(1, &list, 0));
  OK_WITHOUT_HEAP(tc_foreach_binary(tc_binary_op_add, list, list, list, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_clip_norm(tc_norm_two, list, 1, NULL, 0, NULL));
  delete_tensors(16, tensors);
}

static tc_status count_elements(void* count, const tc_chunk* chunk) {
  *(size_t*)count += chunk->num_elements;
  return tc_status_success;
}

TEST(a_plan_runs_without_allocating) {
  REQUIRE_HEAP_COUNT();
  enum { num_lists = 4, length = 1000 };
  static tc_tensor_t tensors[num_lists][length];
  static tc_scalar weights[length];
  static int64_t steps[length];
  static double norms[length];
  tc_tensor_list lists[num_lists];
  for (int list = 0; list < num_lists; list++) {
    lists[list] = (tc_tensor_list){length, tensors[list]};
    for (int index = 0; index < length; index++) {
      tensors[list][index] = new_tensor(list < 2 ? tc_datatype_bf16 : tc_datatype_fp32, DIMS(3, 5));
      if (index % 7 == list) OK(tc_resize_strided(tensors[list][index], DIMS(3, 5), LIST(1, 4)));
      weights[index] = tc_scalar_float(index / 1000.0);
    }
  }
  tc_foreach_plan_t plan = NULL;
  tc_adam_options options = {.struct_size = sizeof options, .learning_rate = 0.1};
  size_t count = 0;
  OK(tc_create_foreach_plan(num_lists, lists, 0xf, TC_FLAG_MIXED_DATATYPES, &plan));
  for (int list = 0; list < num_lists; list++) OK_WITHOUT_HEAP(tc_foreach_plan_fill(plan, list, length, weights, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_lerp(plan, 0, 2, length, weights, 3, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_unscale(plan, 1, 0.5, NULL, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_norm(plan, tc_norm_two, 1, length, norms, NULL, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_clip_norm(plan, tc_norm_two, 1, 1, NULL, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_adam(plan, &options, 0, 1, 2, 3, 0, length, steps, 0, NULL));
  OK_WITHOUT_HEAP(tc_foreach_plan_run(plan, count_elements, &count, 0, 0, NULL));
  CHECK(count == 15 * length);
  OK(tc_delete_foreach_plan(plan));
  for (int list = 0; list < num_lists; list++) delete_tensors(length, tensors[list]);
}
