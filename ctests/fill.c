// tc_fill and tc_full_like.
#include <math.h>

#include "host.h"
#include "tensors.h"

static void check_stores(tc_datatype datatype, tc_scalar value, const void* expected) {
  tc_tensor_t tensor = new_tensor(datatype, DIMS(67));
  OK(tc_fill(tensor, value, 0, NULL));
  tc_tensor_info info = info_of(tensor);
  size_t size = info.storage_size / 67;
  for (size_t index = 0; index < 67; index++) CHECK(!memcmp((char*)info.data + index * size, expected, size));
  DELETE(tensor);
}

#define STORES(datatype, value, type, ...) check_stores(tc_datatype_##datatype, value, (const type[]){__VA_ARGS__})

static void check_refused(tc_datatype datatype, tc_scalar value, const char* message) {
  const char zeros[32] = {0};
  for (int64_t count = 0; count <= 2; count++) {
    tc_tensor_t tensor = tensor_of(datatype, DIMS(count), zeros);
    REFUSED(tc_fill(tensor, value, 0, NULL), message);
    CHECK(count == 0 || !memcmp(info_of(tensor).data, zeros, info_of(tensor).storage_size));
    DELETE(tensor);
  }
}

TEST(a_float_for_an_integer_must_be_in_range_and_is_truncated) {
  STORES(int8, tc_scalar_float(3.9), int8_t, 3);
  STORES(int8, tc_scalar_float(-3.9), int8_t, -3);
  check_refused(tc_datatype_int8, tc_scalar_float(127.9), "int8 cannot hold 127.9");
  check_refused(tc_datatype_int8, tc_scalar_int(128), "128");
  check_refused(tc_datatype_int8, tc_scalar_float(NAN), "NaN");
}

TEST(a_negative_integer_wraps_if_its_magnitude_fits) {
  STORES(uint8, tc_scalar_int(-1), uint8_t, 255);
  STORES(uint8, tc_scalar_int(-255), uint8_t, 1);
  check_refused(tc_datatype_uint8, tc_scalar_int(-256), "-256");
}

TEST(the_ends_of_64_bit_integers_are_exact) {
  STORES(int64, tc_scalar_int(INT64_MAX), int64_t, INT64_MAX);
  STORES(int64, tc_scalar_float(-0x1p63), int64_t, INT64_MIN);
  STORES(uint64, tc_scalar_uint(UINT64_MAX), uint64_t, UINT64_MAX);
  check_refused(tc_datatype_int64, tc_scalar_float(0x1p63), "9.223372036854776e18");
  check_refused(tc_datatype_int64, tc_scalar_uint((uint64_t)1 << 63), "9223372036854775808");
  check_refused(tc_datatype_uint64, tc_scalar_float(0x1p64), "uint64");
}

TEST(a_float_holds_infinity_but_no_finite_value_above_its_largest) {
  STORES(fp16, tc_scalar_int(65504), uint16_t, 0x7BFF);
  STORES(fp16, tc_scalar_float(-INFINITY), uint16_t, 0xFC00);
  STORES(fp32, tc_scalar_float(NAN), float, NAN);
  check_refused(tc_datatype_fp16, tc_scalar_int(70000), "fp16 cannot hold 70000");
  check_refused(tc_datatype_complex64, tc_scalar_complex(0, 1e39), "1e39");
}

TEST(a_real_datatype_takes_no_imaginary_part) {
  STORES(fp32, tc_scalar_complex(1, 0), float, 1);
  STORES(complex128, tc_scalar_complex(1, 2), double, 1, 2);
  check_refused(tc_datatype_fp32, tc_scalar_complex(1, 2), "1.0+2.0i");
}

TEST(bool_is_whether_the_value_is_not_zero) {
  STORES(bool, tc_scalar_int(256), uint8_t, 1);
  STORES(bool, tc_scalar_complex(0, 0.5), uint8_t, 1);
  STORES(bool, tc_scalar_float(-0.0), uint8_t, 0);
}

TEST(fill_spares_the_gaps_and_allows_overlap) {
  tc_tensor_t base = counting(DIMS(8));
  tc_tensor_t overlapping = view_of(base, DIMS(2, 2), LIST(2, 2), 1);
  tc_tensor_t repeated = view_of(base, DIMS(1LL << BY_WIDTH(50, 28)), LIST(0), 6);
  OK(tc_fill(overlapping, tc_scalar_int(-1), 0, NULL));
  OK(tc_fill(repeated, tc_scalar_int(-2), 0, NULL));
  CHECK(STARTS_WITH(base, float, 0, -1, 2, -1, 4, -1, -2, 7));
  DELETE(base, overlapping, repeated);
}

TEST(full_like_with_a_refused_value_keeps_the_outputs_shape) {
  tc_tensor_t input = counting(DIMS(3, 4)), output = new_tensor(tc_datatype_int8, DIMS(2));
  tc_tensor_info before = info_of(output);
  REFUSED(tc_full_like(input, tc_scalar_int(300), tc_memory_format_default, output, 0, NULL), "300");
  REFUSED(tc_full_like(input, tc_scalar_int(1), tc_memory_format_channels_last, output, 0, NULL), "[3, 4]");
  REFUSED(tc_full_like(input, tc_scalar_int(1), tc_memory_format_default, output, TC_FLAG_STRICT_OUTPUT, NULL), "[2]");
  CHECK(is_still(output, before));
  DELETE(input, output);
}

TEST(only_a_format_restrides_an_output_of_the_right_shape) {
  tc_tensor_t base = counting(DIMS(24)), input = view_of(base, DIMS(3, 4), LIST(2, 6), 0), output = counting(DIMS(0));
  OK(tc_full_like(input, tc_scalar_int(7), tc_memory_format_preserve, output, 0, NULL));
  CHECK(HAS_SHAPE(output, 3, 4) && HAS_STRIDES(output, 1, 3) && floats_of(output)[11] == 7);
  OK(tc_full_like(input, tc_scalar_int(8), tc_memory_format_contiguous, output, TC_FLAG_STRICT_OUTPUT, NULL));
  CHECK(HAS_STRIDES(output, 4, 1));
  OK(tc_full_like(input, tc_scalar_int(9), tc_memory_format_default, output, 0, NULL));
  CHECK(HAS_STRIDES(output, 4, 1) && floats_of(output)[11] == 9);
  DELETE(base, input, output);
}

TEST(a_format_packs_an_output_with_gaps_unless_it_must_be_resized) {
  tc_tensor_t base = counting(DIMS(6)), output = view_of(base, DIMS(3), LIST(2), 1);
  REFUSED(tc_full_like(base, tc_scalar_int(7), tc_memory_format_contiguous, output, 0, NULL), "[3]");
  OK(tc_full_like(output, tc_scalar_int(7), tc_memory_format_default, output, 0, NULL));
  CHECK(HAS_STRIDES(output, 2) && STARTS_WITH(base, float, 0, 7, 2, 7, 4, 7));
  DELETE(base);
  OK(tc_full_like(output, tc_scalar_int(8), tc_memory_format_contiguous, output, 0, NULL));
  CHECK(HAS_STRIDES(output, 1) && STARTS_WITH(output, float, 8, 8, 8));
  DELETE(output);
}

TEST(full_like_does_not_read_its_input) {
  tc_tensor_t input = wrapping(DEVICE_ADDRESS, 2, &device_owner, 0), output = counting(DIMS(0));
  OK(tc_full_like(input, tc_scalar_int(7), tc_memory_format_default, output, 0, NULL));
  CHECK(HAS_SHAPE(output, 2) && STARTS_WITH(output, float, 7, 7));
  DELETE(input, output);
}
