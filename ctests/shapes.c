// The pure functions on shapes and layouts.
#include "tensors.h"

#define POW2(exponent) ((int64_t)1 << (exponent))

static bool same_layout(tc_layout actual, const tc_layout* expected) {
  return are_same_layouts(&actual, expected);
}

static bool is_in(const tc_layout* layout, tc_memory_format format) {
  bool result = false;
  OK(tc_layout_is_contiguous(layout, format, &result));
  return result;
}

static bool is_dense(const tc_layout* layout) {
  bool result = false;
  OK(tc_layout_is_dense(layout, &result));
  return result;
}

static tc_layout in_format(const tc_shape* shape, tc_memory_format format) {
  tc_layout layout = {0};
  OK(tc_layout_from_format(shape, format, &layout));
  return layout;
}

TEST(broadcasting_follows_numpy) {
  tc_shape result;
  OK(tc_shape_broadcast(2, (tc_shape[]){*SHAPE(0, 2), *SHAPE(1, 2)}, &result));
  CHECK(shape_is(result, DIMS(0, 2)));
  OK(tc_shape_broadcast(0, NULL, &result));
  CHECK(result.num_dims == 0);
  OK(tc_shape_broadcast(2, (tc_shape[]){{0}, *SHAPE(3)}, &result));
  CHECK(shape_is(result, DIMS(3)));
  REFUSED(tc_shape_broadcast(2, (tc_shape[]){*SHAPE(0), *SHAPE(2)}, &result), "[0] and [2]");
  REFUSED(tc_shape_broadcast(2, (tc_shape[]){*SHAPE(POW2(32), 1), *SHAPE(POW2(32))}, &result), "4294967296");
  CHECK(shape_is(result, DIMS(3)));
}

TEST(a_dim_of_zero_hides_neither_overflow_nor_a_negative_dim) {
  const tc_shape* shapes[] = {SHAPE(POW2(62), 4, 0), SHAPE(POW2(62), 0, 4), SHAPE(0, POW2(62), 4), SHAPE(-1, 0),
                              SHAPE(-2, -2)};
  const char* values[] = {"4611686018427387904, 4, 0", "4611686018427387904, 0, 4", "0, 4611686018427387904, 4",
                          "[-1, 0]", "[-2, -2]"};
  for (size_t index = 0; index < 5; index++) {
    const tc_shape* shape = shapes[index];
    int64_t count = 7;
    tc_tensor_t tensor = NULL;
    REFUSED(tc_shape_num_elements(shape, &count), values[index]);
    REFUSED(tc_create_tensor(tc_datatype_uint8, shape->num_dims, shape->dims, NULL, &tensor), values[index]);
    CHECK(count == 7 && tensor == NULL);
  }
}

TEST(a_count_may_fit_where_the_bytes_do_not) {
  int64_t count = 0;
  size_t size = 7;
  tc_tensor_t tensor = NULL;
  OK(tc_shape_num_elements(SHAPE(POW2(BY_WIDTH(61, 29))), &count));
  REFUSED(tc_layout_storage_size(LAYOUT((POW2(61)), (1), 0), tc_datatype_int64, &size), "2305843009213693952");
  REFUSED(tc_create_tensor(tc_datatype_int64, DIMS(POW2(61)), NULL, &tensor), "2305843009213693952");
  CHECK(count == POW2(BY_WIDTH(61, 29)) && size == 7 && tensor == NULL);
}

TEST(a_refusal_blames_no_zero_and_no_positive_offset) {
  int64_t count;
  bool result;
  REFUSED(tc_shape_num_elements(SHAPE(POW2(62), 0, 4), &count), "passes PTRDIFF_MAX");
  REFUSED(tc_layout_is_dense(LAYOUT((2, 3), (0, POW2(62)), 0), &result), "reach past PTRDIFF_MAX");
  REFUSED(tc_layout_is_dense(LAYOUT((2), (1), INT64_MAX), &result), "reach past PTRDIFF_MAX");
  REFUSED(tc_layout_is_dense(LAYOUT((2), (0), -1), &result), "offset -1 is negative");
}

TEST(sixteen_dims_are_the_most) {
  tc_shape shape = {TC_MAX_DIMS, {0}};
  int64_t count = 7;
  OK(tc_shape_num_elements(&shape, &count));
  CHECK(count == 0);
  shape.num_dims++;
  FAILS(tc_shape_num_elements(&shape, &count), unsupported_parameter, "17 dims");
}

TEST(formats_have_pytorchs_strides) {
  tc_layout layout;
  CHECK(strides_are(in_format(SHAPE(2, 0, 3), tc_memory_format_contiguous), DIMS(3, 3, 1)));
  CHECK(strides_are(in_format(SHAPE(2, 3), tc_memory_format_default), DIMS(3, 1)));
  CHECK(strides_are(in_format(SHAPE(2, 3, 4, 5), tc_memory_format_channels_last), DIMS(60, 1, 15, 3)));
  CHECK(strides_are(in_format(SHAPE(2, 0, 4, 5), tc_memory_format_channels_last), DIMS(0, 1, 0, 0)));
  CHECK(strides_are(in_format(SHAPE(2, 3, 4, 5, 6), tc_memory_format_channels_last_3d), DIMS(360, 1, 90, 18, 3)));
  REFUSED(tc_layout_from_format(SHAPE(2, 3, 4), tc_memory_format_channels_last, &layout), "[2, 3, 4]");
  REFUSED(tc_layout_from_format(SHAPE(2, 3), tc_memory_format_preserve, &layout), "preserve");
}

TEST(a_layout_is_in_a_format_only_with_its_rank_and_strides) {
  bool result = false;
  CHECK(is_in(LAYOUT((2, 3, 4, 5), (60, 1, 15, 3), 0), tc_memory_format_channels_last));
  CHECK(!is_in(LAYOUT((2, 3, 4, 5), (60, 20, 5, 1), 0), tc_memory_format_channels_last));
  CHECK(!is_in(LAYOUT((3, 4, 5), (1, 15, 3), 0), tc_memory_format_channels_last));
  CHECK(is_in(LAYOUT((2, 0), (7, 7), 0), tc_memory_format_contiguous));
  REFUSED(tc_layout_is_contiguous(LAYOUT((2), (1), 0), tc_memory_format_preserve, &result), "preserve");
}

TEST(the_stride_of_a_dim_of_one_does_not_matter) {
  const tc_layout* one_channel = LAYOUT((2, 1, 3, 3), (9, 1, 3, 1), 0);
  CHECK(is_in(one_channel, tc_memory_format_contiguous) && is_in(one_channel, tc_memory_format_channels_last));
  CHECK(is_in(LAYOUT((1, 3), (7, 1), 0), tc_memory_format_contiguous) && is_dense(LAYOUT((1, 3), (7, 1), 0)));
}

TEST(the_stride_of_a_dim_of_one_still_tells_the_dim_order) {
  tc_tensor_t base = counting(DIMS(18)), tensor = view_of(base, DIMS(2, 1, 3, 3), LIST(9, 1, 3, 1), 0);
  OK(tc_resize(tensor, DIMS(2, 5, 3, 3), tc_memory_format_preserve));
  CHECK(HAS_STRIDES(tensor, 45, 1, 15, 5));
  DELETE(base, tensor);
}

TEST(dense_means_neither_gaps_nor_overlap) {
  CHECK(is_dense(LAYOUT((2, 3), (1, 2), 5)) && !is_in(LAYOUT((2, 3), (1, 2), 5), tc_memory_format_contiguous));
  CHECK(!is_dense(LAYOUT((2, 3), (4, 1), 0)));
  CHECK(!is_dense(LAYOUT((2, 2), (0, 3), 0)));
}

TEST(storage_size_counts_the_offset_unless_there_are_no_elements) {
  size_t size = 0;
  OK(tc_layout_storage_size(LAYOUT((2, 3), (10, 2), 5), tc_datatype_fp16, &size));
  CHECK(size == 40);
  OK(tc_layout_storage_size(LAYOUT((2, 0), (10, 2), 5), tc_datatype_fp16, &size));
  CHECK(size == 0);
  FAILS(tc_layout_storage_size(LAYOUT((2), (-1), 1), tc_datatype_fp16, &size), unsupported_parameter, "(-1)");
  REFUSED(tc_layout_storage_size(LAYOUT((2), (1), -1), tc_datatype_fp16, &size), "offset -1");
}

TEST(views_may_write_over_their_input) {
  tc_layout layout = *LAYOUT((2, 3, 4), (12, 4, 1), 0);
  OK(tc_layout_permute(&layout, DIMS(-1, 0, 1), &layout));
  CHECK(same_layout(layout, LAYOUT((4, 2, 3), (1, 12, 4), 0)));
  OK(tc_layout_slice(&layout, 0, -3, INT64_MAX, 2, &layout));
  CHECK(same_layout(layout, LAYOUT((2, 2, 3), (2, 12, 4), 1)));
  OK(tc_layout_reshape(&layout, DIMS(2, -1), &layout));
  CHECK(same_layout(layout, LAYOUT((2, 6), (2, 4), 1)));
  OK(tc_layout_select(&layout, -1, -2, &layout));
  CHECK(same_layout(layout, LAYOUT((2), (2), 17)));
  OK(tc_layout_expand(&layout, DIMS(5, -1), &layout));
  CHECK(same_layout(layout, LAYOUT((5, 2), (0, 2), 17)));
  OK(tc_layout_from_format(&layout.shape, tc_memory_format_contiguous, &layout));
  CHECK(same_layout(layout, LAYOUT((5, 2), (2, 1), 0)));
}

TEST(a_slice_may_start_at_either_end) {
  tc_layout result;
  OK(tc_layout_slice(LAYOUT((9), (2), 1), 0, 0, 4, 1, &result));
  CHECK(same_layout(result, LAYOUT((4), (2), 1)));
  OK(tc_layout_slice(LAYOUT((9), (2), 1), 0, 9, 9, 1, &result));
  CHECK(same_layout(result, LAYOUT((0), (2), 19)));
}

TEST(expand_stretches_only_dims_of_one_and_new_dims) {
  const tc_layout* row = LAYOUT((1, 3), (6, 2), 0);
  tc_layout result;
  OK(tc_layout_expand(row, DIMS(4, 3), &result));
  CHECK(same_layout(result, LAYOUT((4, 3), (0, 2), 0)));
  OK(tc_layout_expand(row, DIMS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3), &result));
  CHECK(strides_are(result, DIMS(6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 2)));
  REFUSED(tc_layout_expand(row, DIMS(1, 6), &result), "to [1, 6]");
  REFUSED(tc_layout_expand(row, DIMS(-2, 3), &result), "to [-2, 3]");
}

TEST(a_refused_view_leaves_its_result_alone) {
  const tc_layout* transposed = LAYOUT((2, 3), (1, 2), 0);
  tc_layout result = *transposed;
  REFUSED(tc_layout_permute(transposed, DIMS(0, -2), &result), "[0, -2]");
  REFUSED(tc_layout_slice(transposed, 2, 0, 1, 1, &result), "axis 2");
  REFUSED(tc_layout_slice(transposed, 0, 0, 1, 0, &result), "step 0");
  REFUSED(tc_layout_select(transposed, 1, INT64_MIN, &result), "-9223372036854775808");
  REFUSED(tc_layout_expand(transposed, DIMS(-1, 2, 3), &result), "[-1, 2, 3]");
  REFUSED(tc_layout_reshape(transposed, DIMS(4, -1), &result), "[4, -1]");
  REFUSED(tc_layout_reshape(transposed, DIMS(2, 4), &result), "the numbers of elements differ");
  FAILS(tc_layout_reshape(transposed, DIMS(6), &result), unsupported_parameter, "without a copy");
  CHECK(same_layout(result, transposed));
}

TEST(reshape_infers_a_dim_of_zero_unless_it_is_ambiguous) {
  tc_layout empty = in_format(SHAPE(0, 8, 2), tc_memory_format_contiguous), result;
  OK(tc_layout_reshape(&empty, DIMS(4, 2, -1), &result));
  CHECK(shape_is(result.shape, DIMS(4, 2, 0)));
  REFUSED(tc_layout_reshape(&empty, DIMS(0, -1), &result), "ambiguous");
}
