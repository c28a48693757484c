// Results at the edges of a datatype, through each call that can give them.
#include <math.h>

#include "graphs.h"

#define LIST_OF(tensor) ((tc_tensor_list){1, &(tensor)})
#define INTS(...) ((const int32_t[]){__VA_ARGS__})

// Clamps two elements on tensors, in a list, on arrays and in a graph.
static void check_clamp(tc_datatype from, const void* values, tc_scalar low, tc_scalar high, tc_datatype to,
                        const void* expected) {
  const tc_scalar bounds[] = {low, high};
  const tc_operator op = {
      .struct_size = sizeof op, .type = tc_operator_type_unary, .op = tc_unary_op_clamp, .num_params = 2, .params = bounds};
  for (int call = 0; call < 4; call++) {
    tc_tensor_t x = tensor_of(from, DIMS(2), values), y = new_tensor(to, DIMS(2));
    const tc_tensor_info in = info_of(x), out = info_of(y);
    memset(out.data, 0x55, out.storage_size);
    if (call == 0) {
      OK(tc_unary(tc_unary_op_clamp, 2, bounds, x, y, 0, NULL));
    } else if (call == 1) {
      OK(tc_foreach_unary(tc_unary_op_clamp, 2, bounds, LIST_OF(x), LIST_OF(y), TC_FLAG_MIXED_DATATYPES, NULL));
    } else if (call == 2) {
      const tc_array a = {in.data, in.storage_size, from, 0, DIMS(2), NULL};
      const tc_array b = {out.data, out.storage_size, to, 0, DIMS(2), NULL};
      OK(tc_run_operator(&op, 1, &a, 1, &b, 0, NULL));
    } else {
      begin_graph();
      const uint32_t a = value(from, TC_FLAG_EXTERNAL_INPUT), b = value(to, TC_FLAG_EXTERNAL_OUTPUT);
      OK(tc_define_unary(graph, tc_unary_op_clamp, 2, bounds, a, b, 0));
      tc_runtime_t runtime = end_graph();
      SET_SHAPE(runtime, a, 2);
      RUN(runtime, {a, in.data, in.storage_size, NULL}, {b, out.data, out.storage_size, NULL});
      OK(tc_delete_runtime(runtime));
    }
    CHECK(!memcmp(out.data, expected, out.storage_size));
    DELETE(x, y);
  }
}

TEST(a_bound_is_a_number_in_every_call) {
  const uint8_t bytes[] = {3, 200};
  const tc_scalar low = tc_scalar_float(0.5), high = tc_scalar_float(2.5);
  check_clamp(tc_datatype_uint8, bytes, tc_scalar_int(-1), tc_scalar_int(255), tc_datatype_uint8, bytes);
  check_clamp(tc_datatype_int32, INTS(0, 3), low, high, tc_datatype_fp32, FLOATS(0.5f, 2.5f));
  check_clamp(tc_datatype_int32, INTS(0, 3), low, high, tc_datatype_int32, INTS(1, 2));
}

TEST(unscaling_reports_a_result_that_overflows) {
  tc_tensor_t gradient = new_tensor(tc_datatype_fp16, DIMS(3));
  bool found = true;
  OK(tc_fill(gradient, tc_scalar_int(20000), 0, NULL));
  OK(tc_foreach_unscale(LIST_OF(gradient), 2, &found, 0, NULL));
  CHECK(!found);
  OK(tc_foreach_unscale(LIST_OF(gradient), 2, &found, 0, NULL));
  CHECK(found && STARTS_WITH(gradient, uint16_t, 0x7c00));
  DELETE(gradient);
}

TEST(clipping_takes_a_factor_that_fp32_cannot_hold) {
  tc_tensor_t gradient = tensor_of(tc_datatype_fp32, DIMS(2), FLOATS(3e38f, 3e38f));
  OK(tc_foreach_clip_norm(tc_norm_two, LIST_OF(gradient), 1e-8, NULL, 0, NULL));
  for (int index = 0; index < 2; index++) CHECK(fabs(floats_of(gradient)[index] / 7.0710678e-9 - 1) < 1e-6);
  DELETE(gradient);
}

// Attention's guard: a condition for each row, and one number in place of the rows that it masks.
TEST(where_replaces_whole_rows_in_place_or_apart) {
  const tc_operator op = {.struct_size = sizeof op, .type = tc_operator_type_where};
  for (int64_t len = 1; len < 200; len += 1 + len / 4) {
    tc_tensor_t masked = tensor_of(tc_datatype_bool, DIMS(2, 2, 1), (const uint8_t[]){0, 2, 1, 0});
    tc_tensor_t number = tensor_of(tc_datatype_int32, 0, NULL, INTS(-7));
    tc_tensor_t scores = counting(DIMS(2, 2, len)), apart = new_tensor(tc_datatype_fp32, DIMS(0));
    const tc_tensor_t inputs[] = {masked, number, scores}, outputs[] = {apart, scores};
    for (int way = 0; way < 2; way++) {
      OK(tc_apply_operator(&op, 3, inputs, 1, &outputs[way], 0, NULL));
      const float* results = floats_of(outputs[way]);
      for (int64_t index = 0; index < 4 * len; index++) CHECK(results[index] == (index / len % 3 ? -7 : index));
    }
    FAILS(tc_apply_operator(&op, 3, (tc_tensor_t[]){number, number, scores}, 1, &apart, 0, NULL), unsupported_parameter, "int32");
    DELETE(masked, number, scores, apart);
  }
}
