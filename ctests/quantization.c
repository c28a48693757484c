// Dynamic quantization and its inverse.
#include <math.h>

#include "tensors.h"

static tc_quantization_params params[3];

static tc_tensor_t quantized(tc_datatype datatype, int64_t rows, int64_t columns, const float* values) {
  tc_tensor_t input = tensor_of(tc_datatype_fp32, DIMS(rows, columns), values), output = new_tensor(datatype, DIMS(0));
  OK(tc_quantize_dynamic(input, 1, output, 3, params, 0, NULL));
  DELETE(input);
  return output;
}

TEST(a_row_spans_the_whole_range) {
  tc_tensor_t narrow = quantized(tc_datatype_int8, 1, 4, FLOATS(-1, 0, 0.5, 2));
  CHECK(STARTS_WITH(narrow, int8_t, -128, -43, -1, 127) && params[0].zero_point == -43 && params[0].scale == 1.0f / 85);
  tc_tensor_t shifted = quantized(tc_datatype_uint8, 1, 4, FLOATS(-1, 0, 0.5, 2)), restored = counting(DIMS(0));
  CHECK(STARTS_WITH(shifted, uint8_t, 0, 85, 127, 255) && params[0].zero_point == 85);
  OK(tc_dequantize_dynamic(shifted, 1, 1, params, restored, 0, NULL));
  CHECK(STARTS_WITH(restored, float, -1, 0, 42 * params[0].scale, 2));
  DELETE(narrow, shifted, restored);
}

TEST(a_row_of_zeros_has_scale_one) {
  tc_tensor_t output = quantized(tc_datatype_int8, 1, 2, FLOATS(0, 0));
  CHECK(params[0].scale == 1 && params[0].zero_point == 127 && STARTS_WITH(output, int8_t, 127, 127));
  DELETE(output);
}

TEST(every_finite_row_gets_a_finite_positive_scale) {
  tc_tensor_t output = quantized(tc_datatype_int8, 2, 2, FLOATS(0, 1e-45f, -3e38f, 3e38f));
  CHECK(params[0].scale == 0x1p-126f && fabs(params[1].scale / (6e38 / 255) - 1) < 1e-6);
  DELETE(output);
}

TEST(nan_and_infinity_spoil_only_their_own_row) {
  tc_tensor_t output = quantized(tc_datatype_int8, 3, 2, FLOATS(1, NAN, 0, 255, -INFINITY, 1));
  CHECK(STARTS_WITH(output, int8_t, 0, 0, -128, 127, 0, 0) && params[1].scale == 1);
  CHECK(isnan(params[0].scale) && params[0].zero_point == 0 && isnan(params[2].scale) && params[2].zero_point == 0);
  DELETE(output);
}

TEST(a_refusal_touches_neither_the_output_nor_the_params) {
  tc_tensor_t input = counting(DIMS(4, 2)), output = new_tensor(tc_datatype_int8, DIMS(1)), floats = counting(DIMS(0));
  tc_tensor_info before = info_of(output);
  params[0].zero_point = 999;
  REFUSED(tc_quantize_dynamic(input, 1, output, 3, params, 0, NULL), "4 rows, but num_params is 3");
  REFUSED(tc_quantize_dynamic(input, 3, output, 3, params, 0, NULL), "fewer than 3 dims");
  REFUSED(tc_quantize_dynamic(input, 2, output, 3, NULL, 0, NULL), "params_out is NULL");
  REFUSED(tc_quantize_dynamic(input, 2, output, 3, params, TC_FLAG_STRICT_OUTPUT, NULL), "[4, 2]");
  REFUSED(tc_quantize_dynamic(input, 2, floats, 3, params, 0, NULL), "fp32");
  CHECK(is_still(output, before) && HAS_SHAPE(floats, 0) && params[0].zero_point == 999);
  DELETE(input, output, floats);
}

TEST(the_output_may_lie_over_the_input) {
  tc_tensor_t input = tensor_of(tc_datatype_fp32, DIMS(2, 2), FLOATS(0, 255, 255, 0)), output = NULL;
  tc_storage_t storage = NULL;
  OK(tc_get_tensor_storage(input, &storage));
  OK(tc_create_tensor_on_storage(storage, tc_datatype_uint8, LAYOUT((2, 2), (2, 1), 10), 0, &output));
  OK(tc_quantize_dynamic(input, 1, output, 2, params, 0, NULL));
  CHECK(STARTS_WITH(output, uint8_t, 0, 255, 255, 0) && params[1].scale == 1);
  OK(tc_delete_storage(storage));
  DELETE(input, output);
}
