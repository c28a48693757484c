#include "tensors.h"

#define CONVOLUTION(...) (&(const tc_convolution_options){sizeof(tc_convolution_options), __VA_ARGS__})
#define POOLING(...) (&(const tc_pooling_options){sizeof(tc_pooling_options), __VA_ARGS__})
#define GIVES(call, ...) (OK(call), CHECK(shape_is(out, DIMS(__VA_ARGS__))))
#define HUGE_DIM (INT64_C(1) << BY_WIDTH(62, 30))

static tc_shape out;
static const tc_shape scalar;

TEST(matmul) {
  GIVES(tc_shape_matmul(SHAPE(5, 1, 2, 3), SHAPE(7, 3, 4), &out), 5, 7, 2, 4);
  GIVES(tc_shape_matmul(SHAPE(2), &out, &out), 5, 7, 4);
  REFUSED(tc_shape_matmul(SHAPE(2, 3), SHAPE(4, 5), &out), "[2, 3] and [4, 5] cannot be multiplied");
  REFUSED(tc_shape_matmul(SHAPE(2, 1, 1), SHAPE(3, 1, 1), &out), "batch dims");
  REFUSED(tc_shape_matmul(&scalar, SHAPE(1), &out), "at least one dim");
  REFUSED(tc_shape_matmul(SHAPE(HUGE_DIM, 0), SHAPE(0, 4), &out), "PTRDIFF_MAX");
  REFUSED(tc_shape_matmul(SHAPE(1), NULL, &out), "b is NULL");
  REFUSED(tc_shape_matmul(SHAPE(1), SHAPE(1), NULL), "shape_out is NULL");
  CHECK(shape_is(out, DIMS(5, 7, 4)));
}

TEST(reduce) {
  GIVES(tc_shape_reduce(SHAPE(2, 3, 4), DIMS(-1, 0), false, &out), 3);
  GIVES(tc_shape_reduce(SHAPE(2, 0, 4), 0, NULL, true, &out), 1, 1, 1);
  REFUSED(tc_shape_reduce(SHAPE(2, 3), DIMS(1, -1), false, &out), "axes [1, -1] name axis 1 twice");
  REFUSED(tc_shape_reduce(SHAPE(2, 3), DIMS(INT64_MIN), false, &out), "out of range for 2 dims");
}

TEST(concatenate) {
  tc_shape shapes[] = {*SHAPE(0), *SHAPE(2, 3), *SHAPE(2, 5)};
  GIVES(tc_shape_concatenate(3, shapes, -1, &out), 2, 8);
  REFUSED(tc_shape_concatenate(3, shapes, 0, &out), "[2, 3] and [2, 5]");
  REFUSED(tc_shape_concatenate(0, NULL, 0, &out), "no shapes");
  shapes[2] = *SHAPE(2, -5);
  REFUSED(tc_shape_concatenate(3, shapes, 1, &out), "negative dim");
  shapes[1] = shapes[2] = *SHAPE(HUGE_DIM);
  REFUSED(tc_shape_concatenate(3, shapes, 0, &out), BY_WIDTH("9223372036854775808 elements", "[2147483648]"));
}

TEST(pad) {
  GIVES(tc_shape_pad(SHAPE(2, 3, 4), DIMS(1, -1), LIST(2, -3), &out), 2, 6, 0);
  REFUSED(tc_shape_pad(SHAPE(3), DIMS(-4), LIST(2), &out), "crops more");
  REFUSED(tc_shape_pad(SHAPE(3), DIMS(INT64_MIN), LIST(INT64_MIN), &out), "crops more");
  REFUSED(tc_shape_pad(SHAPE(3), DIMS(INT64_MAX), LIST(INT64_MAX), &out), "18446744073709551617 elements");
  REFUSED(tc_shape_pad(SHAPE(3), DIMS(1, 1), LIST(1, 1), &out), "too few dims");
}

TEST(convolution) {
  const tc_shape *image = SHAPE(1, 4, 224, 224), *weight = SHAPE(8, 4, 3, 3);
  GIVES(tc_shape_convolution(image, weight, NULL, &out), 1, 8, 222, 222);
  GIVES(tc_shape_convolution(image, weight, CONVOLUTION(.strides = {2, 2}, .padding_after = {1}), &out), 1, 8, 112, 111);
  GIVES(tc_shape_convolution(SHAPE(8, 9), SHAPE(6, 4, 3), CONVOLUTION(.groups = 2, .dilations = {4}), &out), 6, 1);
  GIVES(tc_shape_convolution(image, weight, CONVOLUTION(.padding_before = {3}), &out), 1, 8, 225, 222);
  GIVES(tc_shape_convolution(SHAPE(0, 4, 5, 5), weight, NULL, &out), 0, 8, 3, 3);
  REFUSED(tc_shape_convolution(SHAPE(1, 4, 0, 5), weight, CONVOLUTION(.padding_before = {3}), &out), "empty batch");
  REFUSED(tc_shape_convolution(SHAPE(1, 4, 5, 2), weight, NULL, &out), "on axis 3");
  REFUSED(tc_shape_convolution(image, SHAPE(0, 4, 3, 3), NULL, &out), "must be positive");
  REFUSED(tc_shape_convolution(image, SHAPE(3, 2, 3, 3), CONVOLUTION(.groups = 2), &out), "groups must divide");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.groups = -1), &out), "must be positive");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.strides = {1, -1}), &out), "strides[1] is -1");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.groups = 2), &out), "weight [8, 4, 3, 3] and groups 2");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.groups = INT64_MIN), &out), "must be positive");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.strides = {1, 1, 2}), &out), "strides[2] is 2");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.output_padding = {1}), &out), "unless transposed");
  REFUSED(tc_shape_convolution(image, weight, CONVOLUTION(.dilations = {INT64_MAX}), &out),
          "on axis 2 the window spans 18446744073709551615 elements, but the padded input has 224");
  REFUSED(tc_shape_convolution(image, weight, &(tc_convolution_options){.struct_size = 8}, &out), "struct_size 8");
}

TEST(transposed_convolution) {
  const tc_shape *input = SHAPE(2, 4, 5), *weight = SHAPE(4, 3, 3);
  GIVES(tc_shape_transposed_convolution(
            input, weight, CONVOLUTION(.groups = 2, .strides = {2}, .padding_before = {1}, .output_padding = {1}), &out),
        2, 6, 11);
  REFUSED(tc_shape_transposed_convolution(input, weight, CONVOLUTION(.output_padding = {1}), &out), "output_padding[0]");
  REFUSED(tc_shape_transposed_convolution(input, weight, CONVOLUTION(.padding_after = {8}), &out), "-1 elements");
  REFUSED(tc_shape_transposed_convolution(input, weight, CONVOLUTION(.strides = {INT64_MAX}), &out), "axis 2");
}

TEST(pooling) {
  GIVES(tc_shape_pooling(SHAPE(0, 3, 5, 7), DIMS(2, 3), NULL, &out), 0, 3, 2, 2);
  GIVES(tc_shape_pooling(SHAPE(3, 5, 7), DIMS(2, 3), POOLING(.ceil_mode = true), &out), 3, 3, 3);
  FAILS(tc_shape_pooling(SHAPE(3, 5, 7), DIMS(2, 3), POOLING(.reserved = 5), &out), unsupported_parameter, "`reserved` is 5");
  // A fourth window would start in the padding.
  GIVES(tc_shape_pooling(SHAPE(1, 5), DIMS(2), POOLING(.ceil_mode = true, .padding_before = {1}, .padding_after = {1}), &out),
        1, 3);
  REFUSED(tc_shape_pooling(SHAPE(0, 5), DIMS(2), NULL, &out), "only the batch may be empty");
  REFUSED(tc_shape_pooling(SHAPE(1, 0), DIMS(2), NULL, &out), "only the batch may be empty");
  REFUSED(tc_shape_pooling(SHAPE(1, 5), DIMS(3), POOLING(.padding_after = {2}), &out), "padding_after[0] is 2");
  REFUSED(tc_shape_pooling(SHAPE(1, 5), DIMS(6), NULL, &out), "spans 6 elements");
  REFUSED(tc_shape_pooling(SHAPE(1, 5), DIMS(0), NULL, &out), "window [0]");
  REFUSED(tc_shape_pooling(SHAPE(5), DIMS(2), NULL, &out), "input [5]");
}

TEST(ceil_mode_adds_a_window_only_for_elements_left_over) {
  tc_pooling_options options = *POOLING(.ceil_mode = true, .strides = {2});
  GIVES(tc_shape_pooling(SHAPE(1, 5), DIMS(3), &options, &out), 1, 2);
  GIVES(tc_shape_pooling(SHAPE(1, 2), DIMS(3), &options, &out), 1, 1);
  options.padding_before[0] = options.padding_after[0] = 1;
  GIVES(tc_shape_pooling(SHAPE(1, 5), DIMS(3), &options, &out), 1, 3);
}

TEST(squeeze_and_unsqueeze) {
  GIVES(tc_shape_squeeze(SHAPE(1, 2, 1), DIMS(1, -1), &out), 1, 2);
  GIVES(tc_shape_squeeze(SHAPE(1, 2, 1), 0, NULL, &out), 2);
  GIVES(tc_shape_unsqueeze(&out, -1, &out), 2, 1);
  REFUSED(tc_shape_unsqueeze(&out, 3, &out), "axis 3");
  FAILS(tc_shape_unsqueeze(&(tc_shape){.num_dims = TC_MAX_DIMS}, 0, &out), unsupported_parameter, "17 dims");

  tc_layout layout = layout_of(DIMS(2, 3), LIST(1, 2), 5);
  OK(tc_layout_unsqueeze(&layout, 1, &layout));
  CHECK(strides_are(layout, DIMS(1, 6, 2)));
  OK(tc_layout_squeeze(&layout, 0, NULL, &layout));
  CHECK(strides_are(layout, DIMS(1, 2)) && layout.offset == 5);
}

TEST(dim_orders) {
  const uint8_t channels_last[] = {0, 2, 3, 1};
  uint8_t order[5] = {9, 9, 9, 9, 9};
  tc_layout layout = layout_of(DIMS(2, 1, 3, 3), LIST(9, 1, 3, 1), 0);
  REFUSED(tc_layout_dim_order(&layout, 3, order), "num_dims is 3");
  CHECK(order[0] == 9);
  OK(tc_layout_dim_order(&layout, 5, order));
  CHECK(!memcmp(order, channels_last, 4) && order[4] == 9);

  OK(tc_layout_from_dim_order(SHAPE(2, 3, 4, 5), 4, order, &layout));
  CHECK(strides_are(layout, DIMS(60, 1, 15, 3)));
  OK(tc_layout_from_dim_order(SHAPE(2, 0, 4, 5), 4, order, &layout));
  CHECK(strides_are(layout, DIMS(20, 1, 5, 1)));
  REFUSED(tc_layout_from_dim_order(SHAPE(2, 3), 2, (uint8_t[]){1, 1}, &layout), "[1, 1] are not a permutation");
  REFUSED(tc_layout_from_dim_order(SHAPE(2, 3), 2, (uint8_t[]){0, 255}, &layout), "axis 255");
}

static bool has_dim_order(const tc_layout* layout, size_t num_dims, const int64_t* expected) {
  uint8_t order[TC_MAX_DIMS];
  OK(tc_layout_dim_order(layout, num_dims, order));
  for (size_t position = 0; position < num_dims; position++) {
    if (order[position] != expected[position]) return false;
  }
  return true;
}

TEST(dim_orders_that_the_strides_leave_open) {
  CHECK(has_dim_order(LAYOUT((2, 1, 3), (3, 99, 1), 0), DIMS(0, 1, 2)));
  CHECK(has_dim_order(LAYOUT((1, 3, 2, 2), (1, 1, 6, 3), 0), DIMS(0, 2, 3, 1)));
  CHECK(has_dim_order(LAYOUT((2, 2), (1, 1), 0), DIMS(0, 1)));
  CHECK(has_dim_order(LAYOUT((2, 3), (1, 1), 0), DIMS(1, 0)));
  CHECK(has_dim_order(LAYOUT((2, 3, 4), (1, 0, 2), 0), DIMS(2, 1, 0)));
}
