// A scalar, or a tensor without dims, is a number: the other operand's datatype need not hold it.
#include <math.h>

#include "graphs.h"

#define ONLY(tensor) ((tc_tensor_list){1, &(tensor)})
#define INT tc_scalar_int
#define UINT tc_scalar_uint
#define REAL tc_scalar_float
#define GIVES(op, datatype, a, b, expected) CHECK(gives(tc_binary_op_##op, tc_datatype_##datatype, a, b, expected))
#define LEADS(op, datatype, a, b, expected) CHECK(leads(tc_binary_op_##op, tc_datatype_##datatype, a, b, expected))

// More than a block of any loop.
enum { LEN = 150 };

static tc_tensor_t full(tc_datatype datatype, size_t num_dims, tc_scalar value) {
  tc_tensor_t tensor = new_tensor(datatype, num_dims, LIST(LEN));
  OK(tc_fill(tensor, value, 0, NULL));
  return tensor;
}

static tc_tensor_t without_dims(tc_scalar value) {
  const bool is_signed = value.kind == tc_scalar_kind_int;
  return full(value.kind == tc_scalar_kind_float ? tc_datatype_fp64 : is_signed ? tc_datatype_int64 : tc_datatype_uint64, 0, value);
}

static tc_datatype result_of(tc_binary_op op, tc_datatype datatype) {
  return op >= tc_binary_op_equal && op <= tc_binary_op_greater_equal ? tc_datatype_bool : datatype;
}

// Spoils `found`, for the next call to write again.
static bool is_same(tc_tensor_t found, tc_tensor_t expected) {
  const tc_tensor_info info = info_of(found);
  const bool holds = !memcmp(info.data, info_of(expected).data, info.storage_size);
  memset(info.data, 0x55, info.storage_size);
  return holds;
}

static tc_array array_of(tc_tensor_t tensor) {
  static const int64_t len = LEN;
  const tc_tensor_info info = info_of(tensor);
  return (tc_array){info.data, info.storage_size, info.datatype, 0, 1, &len, NULL};
}

// Through every call that takes a scalar, and with a tensor without dims in its place.
static bool gives(tc_binary_op op, tc_datatype datatype, tc_scalar a, tc_scalar b, tc_scalar expected) {
  const tc_datatype result = result_of(op, datatype);
  tc_tensor_t x = full(datatype, 1, a), number = without_dims(b), y = full(result, 1, INT(1)), right = full(result, 1, expected);
  const tc_operator binary = {.struct_size = sizeof binary, .type = tc_operator_type_binary, .op = op, .num_params = 1, .params = &b};
  const tc_array from = array_of(x), to = array_of(y);
  OK(tc_binary_scalar(op, x, b, y, 0, NULL));
  bool holds = is_same(y, right);
  OK(tc_binary(op, x, number, y, 0, NULL));
  holds &= is_same(y, right);
  OK(tc_foreach_binary_scalar(op, ONLY(x), 1, &b, ONLY(y), 0, NULL));
  holds &= is_same(y, right);
  OK(tc_run_operator(&binary, 1, &from, 1, &to, 0, NULL));
  holds &= is_same(y, right);

  // The maximum of a value and itself makes a chain to fuse.
  begin_graph();
  const uint32_t first = value(datatype, TC_FLAG_EXTERNAL_INPUT), same = value(datatype, 0), last = value(result, TC_FLAG_EXTERNAL_OUTPUT);
  OK(tc_define_binary(graph, tc_binary_op_maximum, first, first, same, 0));
  OK(tc_define_operator(graph, &binary, IDS(same), IDS(last), 0));
  tc_runtime_t runtime = end_graph();
  SET_SHAPE(runtime, first, LEN);
  RUN(runtime, {first, from.data, from.size, NULL}, {last, to.data, to.size, NULL});
  holds &= is_same(y, right);
  OK(tc_delete_runtime(runtime));
  DELETE(x, number, y, right);
  return holds;
}

// With a tensor without dims as the first operand.
static bool leads(tc_binary_op op, tc_datatype datatype, tc_scalar a, tc_scalar b, tc_scalar expected) {
  const tc_datatype result = result_of(op, datatype);
  tc_tensor_t number = without_dims(a), x = full(datatype, 1, b), y = full(result, 1, INT(1)), right = full(result, 1, expected);
  OK(tc_binary(op, number, x, y, 0, NULL));
  const bool holds = is_same(y, right);
  DELETE(x, number, y, right);
  return holds;
}

TEST(a_bound_saturates) {
  GIVES(minimum, int32, INT(5), INT(INT64_MAX), INT(5));
  GIVES(minimum, uint8, INT(200), INT(300), INT(200));
  GIVES(maximum, uint8, INT(7), INT(-1), INT(7));
  GIVES(maximum, uint8, INT(7), INT(300), INT(255));
  GIVES(minimum, int64, INT(5), UINT(UINT64_MAX), INT(5));
  GIVES(maximum, uint64, INT(5), INT(-1), INT(5));
  LEADS(minimum, uint8, INT(300), INT(200), INT(200));
}

TEST(a_divisor_is_a_number) {
  GIVES(floor_remainder, uint8, INT(200), INT(256), INT(200));
  GIVES(floor_divide, uint8, INT(200), INT(300), INT(0));
  GIVES(truncating_remainder, int16, INT(-7), INT(65538), INT(-7));
  GIVES(floor_divide, int32, INT(-7), INT(1LL << 32), INT(-1));
  GIVES(truncating_divide, int64, INT(INT64_MIN), UINT(1ULL << 63), INT(-1));
  GIVES(floor_divide, int64, INT(5), UINT(UINT64_MAX), INT(0));
  GIVES(truncating_remainder, uint64, UINT(UINT64_MAX), INT(-10), INT(5));
  LEADS(floor_divide, uint8, INT(300), INT(7), INT(42));
  GIVES(truncating_remainder, fp16, REAL(5), REAL(1e300), REAL(5));
  GIVES(divide, fp32, REAL(0x1p100), REAL(0x1p200), REAL(0x1p-100));
  GIVES(divide, fp32, REAL(0x1p-100), REAL(0x1p-200), REAL(0x1p100));
  GIVES(floor_remainder, fp16, REAL(-60000), REAL(70000), REAL(10000));
  LEADS(divide, fp16, REAL(65536), REAL(4), REAL(16384));
}

TEST(a_float_out_of_range_is_a_number) {
  GIVES(multiply, fp32, REAL(0), REAL(1e300), REAL(0));
  GIVES(multiply, bf16, REAL(0x1p100), REAL(0x1p-200), REAL(0x1p-100));
  GIVES(add, fp32, REAL(-0x1p127), REAL(0x1p128), REAL(0x1p127));
  LEADS(multiply, fp16, REAL(65536), REAL(0.25), REAL(16384));
}

TEST(comparisons_are_by_value) {
  tc_tensor_t five = tensor_of(tc_datatype_uint8, DIMS(1), (uint8_t[]){5}), bound = full(tc_datatype_int8, 0, INT(-3));
  tc_tensor_t holds = new_tensor(tc_datatype_bool, DIMS(1));
  OK(tc_binary(tc_binary_op_less_equal, five, bound, holds, 0, NULL));
  CHECK(STARTS_WITH(holds, uint8_t, 0));
  DELETE(five, bound, holds);
  GIVES(equal, uint64, UINT(UINT64_MAX), INT(-1), INT(0));
  GIVES(less, fp16, REAL(0), REAL(1e-8), INT(1));
  GIVES(equal, fp16, REAL(INFINITY), INT(65520), INT(0));
  GIVES(greater, fp32, REAL(INFINITY), REAL(1e300), INT(1));
  LEADS(greater, bf16, REAL(1e-50), REAL(0), INT(1));
  // What only rounds is still rounded.
  GIVES(equal, fp16, REAL(0.1), REAL(0.1), INT(1));
  GIVES(equal, fp16, REAL(65504), INT(65519), INT(1));
  GIVES(equal, fp32, REAL(0x1.fffffep127), REAL(3.4028235e38), INT(1));
}

TEST(an_odd_power_keeps_the_sign) {
  GIVES(pow, fp32, REAL(-1), INT((1 << 24) + 1), REAL(-1));
  GIVES(pow, fp32, REAL(-1), REAL(-0x1p24 - 1), REAL(-1));
  GIVES(pow, fp32, REAL(-1), INT((1 << 24) + 2), REAL(1));
  GIVES(pow, fp32, REAL(-2), INT(INT64_MAX), REAL(-INFINITY));
  GIVES(pow, fp16, REAL(-1), INT(2049), REAL(-1));
  GIVES(pow, bf16, REAL(-1), INT(257), REAL(-1));
  GIVES(pow, fp64, REAL(-1), INT((1LL << 53) + 1), REAL(-1));
  GIVES(pow, fp64, REAL(-0.5), UINT(UINT64_MAX), REAL(-0.0));
  GIVES(pow, uint8, INT(2), INT(256), INT(0));
  GIVES(pow, int8, INT(3), INT(129), INT(3));
}

static int64_t by_c(tc_binary_op op, int64_t a, int64_t b) {
  const int64_t quotient = b ? a / b : 0, rest = b ? a % b : 0, borrow = rest && (rest < 0) != (b < 0);
  switch (op) {
    case tc_binary_op_subtract: return a - b;
    case tc_binary_op_equal: return a == b;
    case tc_binary_op_not_equal: return a != b;
    case tc_binary_op_less: return a < b;
    case tc_binary_op_less_equal: return a <= b;
    case tc_binary_op_greater: return a > b;
    case tc_binary_op_greater_equal: return a >= b;
    case tc_binary_op_shift_left: return b < 0 || b > 63 ? 0 : (int64_t)((uint64_t)a << b);
    case tc_binary_op_shift_right: return a >> (b < 0 || b > 63 ? 63 : b);
    case tc_binary_op_floor_divide: return quotient - borrow;
    case tc_binary_op_truncating_divide: return quotient;
    case tc_binary_op_floor_remainder: return rest + borrow * b;
    case tc_binary_op_truncating_remainder: return rest;
    default: return INT64_MIN;
  }
}

TEST(every_byte_beside_a_number_gives_the_true_result_wrapped) {
  const int64_t numbers[] = {-70000, -257, -256, -129, -128, -3, -1, 0, 7, 127, 128, 200, 255, 256, 300, 1LL << 40};
  uint8_t bytes[256];
  for (int index = 0; index < 256; index++) bytes[index] = (uint8_t)index;
  for (int way = 0; way < 4; way++) {
    const bool is_signed = way & 1, is_first = way & 2;
    const tc_datatype datatype = is_signed ? tc_datatype_int8 : tc_datatype_uint8;
    tc_tensor_t x = tensor_of(datatype, DIMS(256), bytes), y = new_tensor(datatype, DIMS(256));
    for (tc_binary_op op = tc_binary_op_add; op <= tc_binary_op_atan2; op++) {
      for (size_t which = 0; which < LENGTH(numbers) && by_c(op, 0, 0) != INT64_MIN; which++) {
        tc_tensor_t number = without_dims(INT(numbers[which]));
        OK(tc_binary(op, is_first ? number : x, is_first ? x : number, y, 0, NULL));
        const uint8_t* found = info_of(y).data;
        int num_wrong = 0;
        for (int index = 0; index < 256; index++) {
          const int64_t element = is_signed ? (int8_t)index : index;
          num_wrong += found[index] != (uint8_t)(is_first ? by_c(op, numbers[which], element) : by_c(op, element, numbers[which]));
        }
        CHECK(num_wrong == 0);
        DELETE(number);
      }
    }
    DELETE(x, y);
  }
}
