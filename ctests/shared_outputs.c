// An output on a storage that other tensors are on: what an operator may resize it into, and what it copies aside.
#include "arrays.h"

static tc_status add(tc_tensor_t input, tc_tensor_t output) { return tc_binary(tc_binary_op_add, input, input, output, 0, NULL); }

static tc_status add_strictly(tc_tensor_t input, tc_tensor_t output) {
  return tc_binary(tc_binary_op_add, input, input, output, TC_FLAG_STRICT_OUTPUT, NULL);
}

static tc_status add_in_lists(tc_tensor_t input, tc_tensor_t output) {
  const tc_tensor_list inputs = {1, &input};
  return tc_foreach_binary(tc_binary_op_add, inputs, inputs, (tc_tensor_list){1, &output}, 0, NULL);
}

static tc_status accumulate(tc_tensor_t input, tc_tensor_t output) {
  return tc_apply_operator(OPERATOR(cumulative_sum, AXIS(0)), 1, &input, 1, &output, 0, NULL);
}

static tc_status (*const ways[])(tc_tensor_t, tc_tensor_t) = {add, add_in_lists, accumulate};
enum { NUM_WAYS = sizeof ways / sizeof *ways };

TEST(an_output_is_not_resized_over_another_tensors_elements) {
  tc_tensor_t base = counting(DIMS(6)), input = counting(DIMS(4));
  tc_tensor_t empty = view_of(base, DIMS(0), LIST(1), 0), two = view_of(base, DIMS(2), LIST(1), 0);
  for (size_t way = 0; way < NUM_WAYS; way++) {
    REFUSED(ways[way](input, empty), "dense [4]: it would take bytes 0 to 16 of a storage that another tensor is on");
    REFUSED(ways[way](input, two), "bytes 8 to 16");
  }
  REFUSED(add_strictly(input, empty), "bytes 0 to 16");
  CHECK(HAS_SHAPE(empty, 0) && HAS_SHAPE(two, 2) && STARTS_WITH(base, float, 0, 1, 2, 3, 4, 5));
  // The caller may ask for those bytes.
  OK(tc_resize(empty, DIMS(4), tc_memory_format_default));
  OK(add(input, empty));
  CHECK(STARTS_WITH(base, float, 0, 2, 4, 6, 4, 5));
  DELETE(base, input, empty, two);
}

TEST(a_column_is_not_packed_over_its_neighbours) {
  tc_tensor_t matrix = counting(DIMS(3, 2)), column = view_of(matrix, DIMS(3), LIST(2), 0), input = counting(DIMS(3));
  REFUSED(tc_full_like(column, tc_scalar_int(9), tc_memory_format_contiguous, column, 0, NULL), "strides (2) cannot become a dense [3]");
  CHECK(HAS_STRIDES(column, 2) && STARTS_WITH(matrix, float, 0, 1, 2, 3, 4, 5));
  // The gaps that it once had were never its own.
  OK(tc_resize(column, DIMS(0), tc_memory_format_default));
  REFUSED(add(input, column), "bytes 0 to 12");
  DELETE(matrix, column, input);
}

TEST(an_output_may_take_what_it_has_covered_and_what_lies_past_the_end) {
  tc_tensor_t three = counting(DIMS(3)), four = counting(DIMS(4));
  for (size_t way = 0; way < NUM_WAYS; way++) {
    tc_tensor_t base = counting(DIMS(6)), middle = view_of(base, DIMS(3), LIST(1), 1), last = view_of(base, DIMS(2), LIST(1), 4);
    OK(tc_resize(middle, DIMS(0), tc_memory_format_default));
    REFUSED(ways[way](four, middle), "bytes 16 to 20");
    OK(ways[way](three, middle));
    OK(ways[way](four, last));
    CHECK(HAS_SHAPE(middle, 3) && HAS_SHAPE(last, 4) && floats_of(base)[0] == 0 && floats_of(last)[3] == 6);
    // What it covered on one storage says nothing of the next.
    tc_tensor_t other = counting(DIMS(6));
    tc_storage_t storage;
    OK(tc_get_tensor_storage(other, &storage));
    OK(tc_set_storage(middle, storage, LAYOUT((0), (1), 1)));
    REFUSED(ways[way](three, middle), "bytes 4 to 16");
    // A storage's handle is no tensor.
    OK(tc_delete_tensor(other));
    OK(ways[way](four, middle));
    OK(tc_delete_storage(storage));
    DELETE(base, middle, last);
  }
  DELETE(three, four);
}

TEST(a_copy_of_overlapping_windows_is_no_larger_than_they_span) {
  enum { SIDE = 1 << 17, LEN = 1 << 12, WINDOW = 16 };
  static float values[2 * SIDE];
  for (int index = 0; index < 2 * SIDE; index++) values[index] = (float)index;
  const tc_array windows = {values, sizeof values, tc_datatype_fp32, 0, DIMS(LEN, WINDOW), LIST(1, 1)};
  OK(tc_run_operator(OPERATOR(reduce, .op = tc_reduce_op_maximum, AXIS(1)), 1, &windows, 1, &ARRAY(values, fp32, LEN), 0, NULL));
  for (int index = 0; index < LEN; index++) CHECK(values[index] == index + WINDOW - 1);
  if (sizeof(size_t) < 8) return;
  // These are 2^51 elements in 2 MB, of which gather reads two.
  static float more[3 * SIDE];
  more[1] = 5, more[2] = 7;
  int64_t indices[] = {2, 1};
  const tc_array cube = {more, sizeof more, tc_datatype_fp32, 0, DIMS(SIDE, SIDE, SIDE), LIST(1, 1, 1)};
  OK(tc_run_operator(OPERATOR(gather, AXIS(2)), ARRAYS(cube, ARRAY(indices, int64, 1, 1, 2)), 1, &ARRAY(more, fp32, 1, 1, 2), 0, NULL));
  CHECK(HOLDS(more, float, 7, 5, 7));
}
