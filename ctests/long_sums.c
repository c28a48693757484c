// Sums, products and norms whose terms leave the range or the digits of their datatype on the way.
#include <float.h>
#include <math.h>

#include "arrays.h"

#define REDUCE(name, axis) OPERATOR(reduce, .op = tc_reduce_op_##name, AXIS(axis))
#define RUN(op, y, ...) OK(tc_run_operator(op, ARRAYS(__VA_ARGS__), ARRAYS(y), 0, NULL))
#define BF16_ONE 0x3f80

static float floats[200000], results[200000];
static double doubles[200000];

TEST(a_sum_or_a_mean_does_not_overflow_on_the_way) {
  float lowest[] = {-FLT_MAX, -FLT_MAX, 0, 0};
  RUN(REDUCE(mean, 1), ARRAY(results, fp32, 1), ARRAY(lowest, fp32, 1, 4));
  CHECK(results[0] == -FLT_MAX / 2);

  uint16_t halves[64], half = 1;
  double wide[2];
  for (int index = 0; index < 64; index++) {
    floats[index] = index % 2 ? -3e38f : 3e38f;
    doubles[index] = index % 2 ? -1.7e308 : 1.7e308;
    halves[index] = index % 2 ? 0xff7f : 0x7f7f;
  }
  RUN(REDUCE(sum, 1), ARRAY(results, fp32, 1), ARRAY(floats, fp32, 1, 64));
  RUN(REDUCE(sum, 1), ARRAY(wide, fp64, 1), ARRAY(doubles, fp64, 1, 64));
  RUN(REDUCE(sum, 1), ((tc_array){&half, 2, tc_datatype_bf16, 0, DIMS(1), NULL}), ARRAY(halves, bf16, 1, 64));
  CHECK(results[0] == 0 && wide[0] == 0 && half == 0);
  RUN(REDUCE(mean, 0), ARRAY(results, fp32, 2), ARRAY(floats, fp32, 32, 2));
  CHECK(HOLDS(results, float, 3e38f, -3e38f));
  RUN(REDUCE(mean, 1), ARRAY(wide, complex128, 1), ARRAY(doubles, complex128, 1, 2));
  CHECK(HOLDS(wide, double, 1.7e308, -1.7e308));
  RUN(REDUCE(sum, 0), ARRAY(results, fp32, 2), ARRAY(floats, fp32, 32, 2));
  CHECK(HOLDS(results, float, INFINITY, -INFINITY));
}

TEST(a_row_that_overflows_leaves_its_neighbours_their_bits) {
  tc_threadpool_t pool;
  OK(tc_create_threadpool(3, 0, &pool));
  for (int index = 0; index < 200000; index++) floats[index] = 1.0f / (float)(index % 1000 + 1);
  for (int64_t axis = 0; axis < 2; axis++) {
    for (int64_t len = 20; len <= 100000; len *= 5000) {
      const int64_t count = 200000 / len, step = axis ? 1 : count;
      const tc_array x = ARRAY(floats, fp32, axis ? count : len, axis ? len : count), y = ARRAY(results, fp32, count);
      static float before[10000], kept[20];
      RUN(REDUCE(mean, axis), ARRAY(before, fp32, count), x);
      for (int index = 0; index < 20; index++) kept[index] = floats[index * step], floats[index * step] = 3e38f;
      OK(tc_run_operator(REDUCE(mean, axis), 1, &x, 1, &y, 0, pool));
      CHECK(fabs(results[0] / (3e38 * 20 / (double)len) - 1) < 1e-6);
      CHECK(!memcmp(results + 1, before + 1, (size_t)(count - 1) * sizeof *before));
      for (int index = 0; index < 20; index++) floats[index * step] = kept[index];
    }
  }
  OK(tc_delete_threadpool(pool));
}

TEST(a_product_neither_overflows_nor_vanishes_on_the_way) {
  double rows[] = {0x1p1000, 0x1p1000, -0x1p-1000, 0x1p-1000, 0x1p-1000, 0x1p1000, 0x1p1000, 0x1p1000, 0, 0x1p1000, 0x1p1000, 1};
  double products[4];
  RUN(REDUCE(product, 1), ARRAY(products, fp64, 4), ARRAY(rows, fp64, 4, 3));
  CHECK(HOLDS(products, double, -0x1p1000, 0x1p-1000, 0, INFINITY));
  // Alone, no other row has it worked again. The second has an infinity, and would be NaN after vanishing.
  double alone[][3] = {{0x1p-1000, 0x1p-1000, 0x1p1000}, {0x1p-1000, 0x1p-1000, -INFINITY}, {0x1p1000, 0x1p1000, 0},
                       {0x1p1000, 0x1p1000, 0x1p-1000}, {2, 0, 3}, {2, -INFINITY, 3}};
  const double expected[] = {0x1p-1000, -INFINITY, 0, 0x1p1000, 0, -INFINITY};
  for (int row = 0; row < 6; row++) {
    RUN(REDUCE(product, 1), ARRAY(products, fp64, 1), ARRAY(alone[row], fp64, 1, 3));
    CHECK(products[0] == expected[row]);
  }
  for (int index = 0; index < 200000; index++) floats[index] = index % 2 ? 0.5f : 2;
  RUN(REDUCE(product, 1), ARRAY(results, fp32, 1), ARRAY(floats, fp32, 1, 200000));
  CHECK(results[0] == 1);
  // These do leave the range for good, and keep their signs.
  for (int index = 0; index < 4002; index++) floats[index] = index < 2001 ? -0.5f : -2;
  RUN(REDUCE(product, 1), ARRAY(results, fp32, 2), ARRAY(floats, fp32, 2, 2001));
  CHECK(results[0] == 0 && signbit(results[0]) && results[1] == -INFINITY);
}

TEST(a_product_that_is_subnormal_on_the_way_keeps_its_bits) {
  // The small factors meet in one lane, in two, and in two tiles, along a row and down a column.
  const int distances[] = {1, 2, 4, 16, 32, 64, 30000};
  for (int turn = 0; turn < 7 * 2; turn++) {
    const int width = turn % 2 + 1, distance = distances[turn / 2] * width;
    double products[2];
    for (int index = 0; index < 200000; index++) doubles[index] = 1;
    doubles[0] = 0x1.23456789abcdep-530, doubles[distance] = -0x1p-530, doubles[3 * distance] = 0x1p1000;
    RUN(REDUCE(product, 0), ARRAY(products, fp64, width), ARRAY(doubles, fp64, 3 * distances[turn / 2] + 1, width));
    CHECK(products[0] == -0x1.23456789abcdep-60);
  }
  double tiny[] = {0x1p-1000, 0x1.8p-70}, product[1];
  RUN(REDUCE(product, 0), ARRAY(product, fp64, 1), ARRAY(tiny, fp64, 2, 1));
  CHECK(product[0] == 0x1.8p-1070);
}

TEST(a_cumulative_sum_keeps_what_follows_a_cancellation) {
  tc_threadpool_t pool;
  OK(tc_create_threadpool(3, 0, &pool));
  const int places[] = {1, 2, 3, 100000, 100001, 100002, 100003};
  for (int turn = 0; turn < 7 * 2; turn++) {
    // As one row, and as the first of two columns.
    const int place = places[turn / 2] / (turn % 2 + 1) + turn % 2, width = turn % 2 + 1;
    const tc_array x = ARRAY(floats, fp32, 200000 / width, width);
    memset(floats, 0, sizeof floats);
    floats[0] = 1e30f, floats[place * width] = -1e30f, floats[(place + 1) * width] = 1;
    OK(tc_run_operator(OPERATOR(cumulative_sum, AXIS(0)), 1, &x, 1, &x, 0, pool));
    CHECK(floats[(place - 1) * width] == 1e30f && floats[place * width] == 0 && floats[200000 - width] == 1);
  }
  OK(tc_delete_threadpool(pool));
  double terms[] = {-0x1p1023, 0, 0, 0, 0x1p1023, 0x1p1023, -0x1p1023, 1};
  RUN(OPERATOR(cumulative_sum, AXIS(0)), ARRAY(terms, fp64, 8), ARRAY(terms, fp64, 8));
  CHECK(HOLDS(terms + 4, double, 0, 0x1p1023, 0, 1));
}

TEST(a_constant_row_of_any_size_has_the_layer_norm_zero) {
  const tc_operator* norm = OPERATOR(layer_norm, AXIS(0), PARAM(tc_scalar_float(1e-5)));
  for (int exponent = -323; exponent <= 308; exponent++) {
    for (int len = 3; len < 200; len *= 7) {
      const double value = pow(10, exponent);
      for (int index = 0; index < len; index++) doubles[index] = value, floats[index] = (float)fmin(value, FLT_MAX);
      RUN(norm, ARRAY(doubles, fp64, len), ARRAY(doubles, fp64, len));
      RUN(norm, ARRAY(floats, fp32, len), ARRAY(floats, fp32, len));
      if (doubles[0] != 0 || floats[0] != 0) printf("%d of 1e%d give %g and %g\n", len, exponent, doubles[0], floats[0]);
      CHECK(doubles[0] == 0 && floats[0] == 0);
    }
  }
}

static uint16_t table[1 << 21], ones[140000];
static int64_t places[140000];

// Adds `count` ones, in turn to the last and to the first element of a table of zeros, in place.
static void add_ones(tc_operator_type type, tc_datatype datatype, int64_t len, int64_t count) {
  const tc_operator op = {.struct_size = sizeof op, .type = type, AXIS(0), .flags = TC_FLAG_ACCUMULATE};
  const tc_array x = {table, sizeof table, datatype, 0, 1, &len, NULL}, values = {ones, sizeof ones, datatype, 0, 1, &count, NULL};
  memset(table, 0, sizeof table);
  for (int64_t index = 0; index < count; index++) {
    ones[index] = datatype == tc_datatype_bf16 ? BF16_ONE : 0x3c00;
    places[index] = index % 2 ? 0 : len - 1;
  }
  RUN(&op, x, x, values, ARRAY(places, int64, count));
}

TEST(halves_accumulate_in_fp32) {
  for (tc_operator_type type = tc_operator_type_index_put; type <= tc_operator_type_scatter; type += 2) {
    add_ones(type, tc_datatype_bf16, 1, 1000);
    CHECK(table[0] == 0x447a);  // 1000
    for (int64_t len = 3; len < 1 << 21; len *= 600000) {
      add_ones(type, tc_datatype_fp16, len, 6000);
      CHECK(table[0] == 0x69dc && table[1] == 0 && table[len - 1] == 0x69dc);  // 3000
      add_ones(type, tc_datatype_bf16, len, 140000);
      CHECK(table[0] == 0x4789 && table[1] == 0 && table[len - 1] == 0x4789);  // 70000, rounded to 70144
    }
  }
}
