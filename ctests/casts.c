// The casts of tc_copy.
#include <math.h>

#include "tensors.h"

// Long enough for a vector and a tail on every instruction set.
enum { LENGTH = 67 };

// The bits of the result, which must be the same at every position.
static uint64_t cast(tc_datatype from, const void* value, tc_datatype to) {
  tc_tensor_t one = tensor_of(from, 0, NULL, value), input = new_tensor(from, DIMS(LENGTH));
  tc_tensor_t output = new_tensor(to, DIMS(LENGTH));
  OK(tc_copy(one, input, 0, NULL));
  OK(tc_copy(input, output, 0, NULL));
  tc_tensor_info info = info_of(output);
  size_t size = info.storage_size / LENGTH;
  uint64_t bits = 0;
  CHECK(!memcmp(info.data, (char*)info.data + size, info.storage_size - size));
  memcpy((char*)&bits + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof bits - size : 0), info.data, size);
  DELETE(one, input, output);
  return bits;
}

#define CAST(from, to, type, ...) cast(tc_datatype_##from, (const type[]){__VA_ARGS__}, tc_datatype_##to)

TEST(half_of_the_smallest_fp16_rounds_to_even) {
  CHECK(CAST(fp32, fp16, uint32_t, 0x33000000) == 0x0000);
  CHECK(CAST(fp32, fp16, uint32_t, 0x33000001) == 0x0001);
}

TEST(bf16_keeps_nan_and_subnormals) {
  CHECK((CAST(fp32, bf16, uint32_t, 0x7F800001) & 0x7FFF) > 0x7F80);
  CHECK(CAST(fp32, bf16, uint32_t, 0x00400000) == 0x0040);
}

TEST(wide_values_round_once) {
  CHECK(CAST(fp64, fp16, double, 1 + 0x1p-11 + 0x1p-30) == 0x3C01);      // 1.0009765625
  CHECK(CAST(fp64, bf16, double, 1 + 0x1p-8 + 0x1p-30) == 0x3F81);       // 1.0078125
  CHECK(CAST(int64, bf16, int64_t, (1 << 24) + (1 << 16) + 1) == 0x4B81);  // 16908288
  CHECK(CAST(int32, bf16, int32_t, (1 << 24) + (1 << 16) + 1) == 0x4B81);
}

TEST(any_bool_byte_but_zero_is_one) {
  CHECK(CAST(bool, int32, uint8_t, 2) == 1);
  CHECK(CAST(bool, uint8, uint8_t, 2) == 1);
  CHECK(CAST(bool, fp16, uint8_t, 255) == 0x3C00);
}

TEST(float_to_integer_truncates_and_saturates) {
  CHECK(CAST(fp32, int8, float, -3.9f) == (uint8_t)-3);
  CHECK(CAST(fp32, int8, float, 300) == 127);
  CHECK(CAST(fp32, uint8, float, -1) == 0);
  CHECK(CAST(fp32, int32, float, 0x1p31f) == INT32_MAX);
  CHECK(CAST(fp32, uint32, float, INFINITY) == UINT32_MAX);
  CHECK(CAST(fp64, int64, double, -1e300) == (uint64_t)INT64_MIN);
  CHECK(CAST(fp32, int32, float, NAN) == 0);
}

TEST(integer_to_integer_wraps) {
  CHECK(CAST(int32, uint8, int32_t, 300) == 44);
  CHECK(CAST(int8, uint64, int8_t, -1) == UINT64_MAX);
}

TEST(complex_keeps_its_real_part_except_for_bool) {
  CHECK(CAST(complex64, int32, float, 5, 7) == 5);
  CHECK(CAST(complex64, bool, float, 0, 7) == 1);
  CHECK(CAST(fp32, bool, float, NAN) == 1);
  CHECK(CAST(fp32, bool, float, -0.0f) == 0);
}
