// Outputs so large that they are written past any cache, from an address that starts no cache line.
#include "../arrays.h"

enum { ROWS = 8192, WIDTH = 4099, LEN = ROWS * WIDTH };

TEST(dequantized_rows_and_their_concatenation) {
  static int8_t levels[LEN], zero_points[ROWS];
  static double scales[ROWS];
  static float reals[3 + LEN + 1], joined[3 + 2 * LEN];
  tc_threadpool_t pool = NULL;
  OK(tc_create_threadpool(2, 0, &pool));
  for (int index = 0; index < LEN; index++) levels[index] = (int8_t)(index % 251 - 125);
  for (int row = 0; row < ROWS; row++) zero_points[row] = (int8_t)(row % 7 + 1), scales[row] = row % 5 + 2;
  const tc_array y = {reals + 3, LEN * sizeof(float), tc_datatype_fp32, 0, DIMS(ROWS, WIDTH), NULL};
  // With one scale for all rows, and then with one for each.
  for (int num_scales = 1; num_scales <= ROWS; num_scales += ROWS - 1) {
    OK(tc_run_operator(OPERATOR(dequantize, .flags = 0),
                       ARRAYS(ARRAY(levels, int8, ROWS, WIDTH), ARRAY(scales, fp64, num_scales, 1), ARRAY(zero_points, int8, num_scales, 1)),
                       1, &y, 0, pool));
    int num_right = 0;
    for (int index = 0; index < LEN; index++) {
      const int row = index / WIDTH % num_scales;
      num_right += reals[3 + index] == (levels[index] - zero_points[row]) * scales[row];
    }
    CHECK(num_right == LEN && reals[2] == 0 && reals[3 + LEN] == 0);
  }

  tc_array narrow = y, both = {joined + 3, 2 * y.size, tc_datatype_fp32, 0, DIMS(16 * WIDTH, 2 * ROWS / 16), NULL};
  narrow.dims = LIST(16 * WIDTH, ROWS / 16);
  OK(tc_run_operator(OPERATOR(concatenate, AXIS(1)), ARRAYS(narrow, narrow), 1, &both, 0, pool));
  int num_right = 0;
  for (int run = 0; run < 2 * 16 * WIDTH; run++) {
    num_right += !memcmp(joined + 3 + run * (ROWS / 16), reals + 3 + run / 2 * (ROWS / 16), ROWS / 16 * sizeof(float));
  }
  CHECK(num_right == 2 * 16 * WIDTH);
  OK(tc_delete_threadpool(pool));
}
