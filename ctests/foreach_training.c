// Norms, clipping, unscaling and the optimizers.
#include <math.h>

#include "host.h"
#include "lists.h"

static bool near(double value, double expected) { return fabs(value - expected) <= 1e-6 * fabs(expected); }

static double norm_of(tc_norm norm, tc_tensor_list tensors) {
  double total = -1;
  OK(tc_foreach_norm(norm, tensors, 0, NULL, &total, MIXED, NULL));
  return total;
}

static tc_sgd_options sgd(double learning_rate, double momentum) {
  return (tc_sgd_options){.struct_size = sizeof(tc_sgd_options), .learning_rate = learning_rate, .momentum = momentum};
}

static const tc_adam_options adam = {.struct_size = sizeof adam, .learning_rate = 0.1};

TEST(norms_of_each_tensor_and_of_all) {
  tc_tensor_t a = VECTOR(3, -4), empty = counting(DIMS(0)), base = VECTOR(-12, 99, 0);
  tc_tensor_t gaps = view_of(base, DIMS(2), LIST(2), 0), whole = new_tensor(tc_datatype_int32, DIMS(1));
  tc_tensor_list tensors = TENSORS(NULL, a, empty, gaps, NULL);
  double norms[5] = {-1, -1, -1, -1, -1}, total = -1;
  REFUSED(tc_foreach_norm(tc_norm_two, tensors, 4, norms, &total, 0, NULL), "room for 4 norms");
  FAILS(tc_foreach_norm(tc_norm_two, TENSORS(a, whole), 5, norms, &total, MIXED, NULL), unsupported_parameter,
        "tensors[1]: norm has no meaning for int32");
  CHECK(norms[0] == -1 && total == -1);
  OK(tc_foreach_norm(tc_norm_two, tensors, 5, norms, &total, 0, NULL));
  CHECK(!memcmp(norms, (double[]){0, 5, 0, 12, 0}, sizeof norms) && total == 13);
  CHECK(norm_of(tc_norm_one, tensors) == 19 && norm_of(tc_norm_infinity, tensors) == 12);
  DELETE(a, empty, base, gaps, whole);
}

TEST(norms_neither_overflow_nor_underflow) {
  const double scales[] = {1e-320, 1e-200, 1e-100, 1, 3e99, 1e200, 1e307};
  for (size_t index = 0; index < sizeof scales / sizeof *scales; index++) {
    tc_tensor_t a = filled(tc_datatype_fp64, DIMS(1), 3 * scales[index]);
    tc_tensor_t b = filled(tc_datatype_fp64, DIMS(4), 2 * scales[index]);
    CHECK(near(norm_of(tc_norm_two, TENSORS(a, b)), 5 * scales[index]));
    DELETE(a, b);
  }
  tc_tensor_t large = VECTOR(3e38f, 3e38f, 3e38f, 3e38f), half = filled(tc_datatype_fp16, DIMS(100), 60000);
  CHECK(near(norm_of(tc_norm_two, TENSORS(large)), 6e38) && norm_of(tc_norm_two, TENSORS(half)) == 600000);
  DELETE(large, half);
}

TEST(a_nan_anywhere_reaches_every_norm) {
  for (int position = 0; position < 37; position++) {
    tc_tensor_t tensor = counting(DIMS(37)), infinite = VECTOR(INFINITY);
    floats_of(tensor)[position] = NAN;
    for (tc_norm norm = tc_norm_one; norm <= tc_norm_infinity; norm++) {
      CHECK(isnan(norm_of(norm, TENSORS(infinite, tensor, infinite))) && norm_of(norm, TENSORS(infinite)) == INFINITY);
    }
    DELETE(tensor, infinite);
  }
}

TEST(clipping_scales_only_above_the_limit) {
  tc_tensor_t a = VECTOR(3, 0), b = VECTOR(-4);
  double total = 0;
  OK(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, NULL, b), 6, &total, 0, NULL));
  CHECK(total == 5 && HOLDS(a, 3, 0));
  REFUSED(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, b), -1, NULL, 0, NULL), "max_norm is -1.0");
  REFUSED(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, b), NAN, NULL, 0, NULL), "max_norm is NaN");
  REFUSED(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, b, a), 1, NULL, 0, NULL), "meets");
  OK(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, NULL, b), 1, &total, 0, NULL));
  CHECK(total == 5 && near(floats_of(a)[0], 0.6) && near(floats_of(b)[0], -0.8));
  floats_of(b)[0] = INFINITY;
  OK(tc_foreach_clip_norm(tc_norm_two, TENSORS(a, b), INFINITY, &total, 0, NULL));
  CHECK(total == INFINITY && near(floats_of(a)[0], 0.6));
  DELETE(a, b);
}

TEST(unscaling_reports_a_non_finite_value_anywhere) {
  for (int position = 0; position <= 19; position++) {
    tc_tensor_t base = counting(DIMS(20)), tensor = view_of(base, DIMS(19), LIST(1), 0), other = VECTOR(-8);
    floats_of(base)[position] = position % 2 ? -INFINITY : NAN;
    bool found = position == 19;
    OK(tc_foreach_unscale(TENSORS(tensor, NULL, other), 0.25, &found, 0, NULL));
    CHECK(found == (position < 19) && HOLDS(other, -2));
    REFUSED(tc_foreach_unscale(TENSORS(other), INFINITY, &found, 0, NULL), "inverse_scale is inf");
    REFUSED(tc_foreach_unscale(TENSORS(other), 1e39, &found, 0, NULL), "inverse_scale is 1e39, which overflows fp32");
    DELETE(base, tensor, other);
  }
}

TEST(adam_passes_empty_tensors_and_skips_missing_gradients) {
  tc_tensor_t parameter = VECTOR(1, 1), gradient = VECTOR(1, 1), mean = VECTOR(0, 0), square = VECTOR(0, 0);
  tc_tensor_t empty = counting(DIMS(0)), frozen = VECTOR(5);
  int64_t steps[3] = {0, 0, 0};
  OK(tc_foreach_adam(&adam, TENSORS(parameter, empty, frozen), TENSORS(gradient, empty, NULL), TENSORS(mean, empty, NULL),
                     TENSORS(square, empty, NULL), NO_TENSORS, 3, steps, 0, NULL));
  CHECK(near(floats_of(parameter)[0], 0.9) && near(floats_of(parameter)[1], 0.9) && HOLDS(frozen, 5));
  CHECK(near(floats_of(mean)[0], 0.1) && near(floats_of(square)[0], 0.001));
  CHECK(steps[0] == 1 && steps[1] == 1 && steps[2] == 0);
  DELETE(parameter, gradient, mean, square, empty, frozen);
}

TEST(sgd_updates_the_tail_of_a_bf16_tensor) {
  tc_tensor_t parameter = filled(tc_datatype_bf16, DIMS(17), 1), gradient = filled(tc_datatype_bf16, DIMS(17), 1);
  tc_sgd_options options = sgd(0.5, 0);
  OK(tc_foreach_sgd(&options, TENSORS(parameter), TENSORS(gradient), NO_TENSORS, 0, NULL, 0, NULL));
  for (int index = 0; index < 17; index++) CHECK(((uint16_t*)info_of(parameter).data)[index] == 0x3f00);
  DELETE(parameter, gradient);
}

TEST(sgd_starts_the_buffer_from_the_gradient) {
  tc_tensor_t parameter = VECTOR(8), gradient = VECTOR(2), buffer = VECTOR(NAN);
  tc_sgd_options options = sgd(1, 0.5);
  options.dampening = 0.25;
  int64_t step = 0;
  OK(tc_foreach_sgd(&options, TENSORS(parameter), TENSORS(gradient), TENSORS(buffer), 1, &step, 0, NULL));
  CHECK(HOLDS(buffer, 2) && HOLDS(parameter, 6));
  OK(tc_foreach_sgd(&options, TENSORS(parameter), TENSORS(gradient), TENSORS(buffer), 1, &step, 0, NULL));
  CHECK(HOLDS(buffer, 2.5f) && HOLDS(parameter, 3.5f) && step == 2);
  DELETE(parameter, gradient, buffer);
}

TEST(momentum_that_is_turned_on_later_starts_from_the_gradient_too) {
  tc_tensor_t parameter = VECTOR(8), gradient = VECTOR(2), buffer = VECTOR(NAN);
  int64_t step = 0;
  for (int round = 0; round < 2; round++) {
    tc_sgd_options options = sgd(1, round * 0.5);
    OK(tc_foreach_sgd(&options, TENSORS(parameter), TENSORS(gradient), TENSORS(buffer), 1, &step, 0, NULL));
  }
  CHECK(HOLDS(buffer, 2) && HOLDS(parameter, 4) && step == 1);
  DELETE(parameter, gradient, buffer);
}

TEST(adam_follows_indices_and_not_memory) {
  tc_tensor_t base = filled(tc_datatype_fp32, DIMS(8), 1), parameter = view_of(base, DIMS(2, 2), LIST(4, 2), 0);
  tc_tensor_t signs = VECTOR(1, 1, -1, -1), column_major = view_of(signs, DIMS(2, 2), LIST(1, 2), 0);
  tc_tensor_t mean = filled(tc_datatype_fp32, DIMS(2, 2), 0), square = filled(tc_datatype_fp32, DIMS(2, 2), 0);
  tc_adam_options options = {.struct_size = sizeof options, .learning_rate = 0.5, .no_defaults = 1};
  int64_t step = 0;
  OK(tc_foreach_adam(&options, TENSORS(parameter), TENSORS(column_major), TENSORS(mean), TENSORS(square), NO_TENSORS, 1,
                     &step, 0, NULL));
  CHECK(HOLDS(base, 0.5f, 1, 1.5f, 1, 0.5f, 1, 1.5f, 1) && HOLDS(mean, 1, -1, 1, -1) && HOLDS(square, 1, 1, 1, 1));
  DELETE(base, parameter, signs, column_major, mean, square);
}

TEST(adam_stores_the_same_nan_on_every_processor) {
  for (int position = 0; position < 21; position++) {
    tc_tensor_t p = counting(DIMS(21)), g = counting(DIMS(21)), m = counting(DIMS(21)), v = counting(DIMS(21));
    floats_of(g)[position] = -NAN;
    int64_t step = 0;
    OK(tc_foreach_adam(&adam, TENSORS(p), TENSORS(g), TENSORS(m), TENSORS(v), NO_TENSORS, 1, &step, 0, NULL));
    for (int at = 0; at < 21; at++) {
      const float found[] = {floats_of(p)[at], floats_of(m)[at], floats_of(v)[at]}, nans[] = {NAN, NAN, NAN};
      CHECK(at == position ? !memcmp(found, nans, sizeof nans) : isfinite(found[0] + found[1] + found[2]));
    }
    DELETE(p, g, m, v);
  }
}

TEST(bad_hyperparameters_and_state_change_nothing) {
  tc_tensor_t p = VECTOR(1), g = VECTOR(1), m = VECTOR(0), v = VECTOR(0), pair = VECTOR(0, 0);
  tc_tensor_t q = VECTOR(1), n = VECTOR(0), w = VECTOR(0);
  tc_tensor_t half = filled(tc_datatype_fp16, DIMS(1), 0), whole = filled(tc_datatype_int32, DIMS(1), 0);
  int64_t steps[2] = {3, 3};
#define ADAM(options, last_parameter, last_square, flags)                                                        \
  tc_foreach_adam(options, TENSORS(p, last_parameter), TENSORS(g, g), TENSORS(m, n), TENSORS(v, last_square), \
                  NO_TENSORS, 2, steps, flags, NULL)
#define ADAM_WITH(...) ADAM((&(tc_adam_options){.struct_size = sizeof adam, __VA_ARGS__}), q, w, 0)
#define SGD_WITH(...) \
  tc_foreach_sgd(&(tc_sgd_options){.struct_size = sizeof(tc_sgd_options), __VA_ARGS__}, TENSORS(p), TENSORS(g), TENSORS(m), 0, NULL, 0, NULL)
  REFUSED(ADAM(NULL, q, w, 0), "options is NULL");
  REFUSED(ADAM_WITH(.learning_rate = -1), "learning_rate is -1.0");
  REFUSED(ADAM_WITH(.learning_rate = NAN), "learning_rate is NaN");
  REFUSED(ADAM_WITH(.beta1 = 1), "beta1 is 1.0");
  REFUSED(ADAM_WITH(.beta2 = -0.1), "beta2 is -0.1");
  REFUSED(ADAM_WITH(.epsilon = INFINITY), "epsilon is inf");
  REFUSED(ADAM_WITH(.weight_decay = -1), "weight_decay");
  REFUSED(ADAM_WITH(.learning_rate = 1.2e38), "learning_rate over its bias correction is 3.489");
  REFUSED(ADAM_WITH(.epsilon = 1e39), "epsilon is 1e39, which overflows fp32, in which entry 0 is computed");
  REFUSED(ADAM_WITH(.weight_decay = 1e39), "weight_decay is 1e39");
  REFUSED(ADAM_WITH(.learning_rate = 1e20, .weight_decay = 1e20, .decoupled_weight_decay = 1), "is -1e40");
  REFUSED(SGD_WITH(.learning_rate = 1e39), "learning_rate is 1e39");
  REFUSED(SGD_WITH(.weight_decay = 1e39), "weight_decay is 1e39");
  REFUSED(ADAM_WITH(.amsgrad = 1), "max_exp_avg_sqs has 0 tensors");
  REFUSED(SGD_WITH(.momentum = -1), "momentum is -1.0");
  REFUSED(SGD_WITH(.nesterov = 1), "above 0 for nesterov");
  REFUSED(SGD_WITH(.momentum = 0.9, .dampening = 0.1, .nesterov = 1), "dampening is 0.1");
  REFUSED(SGD_WITH(.momentum = 0.9), "steps has 0 values");
  REFUSED(ADAM(&adam, q, pair, 0), "exp_avg_sqs[1] has shape [2]");
  REFUSED(ADAM(&adam, q, half, MIXED), "exp_avg_sqs[1] is fp16, which does not go with a parameter of fp32");
  REFUSED(ADAM(&adam, q, NULL, 0), "exp_avg_sqs[1]: a tensor handle is NULL");
  REFUSED(ADAM(&adam, q, n, 0), "meets");
  REFUSED(ADAM(&adam, p, w, 0), "meets that of parameters[");
  REFUSED(ADAM(&adam, half, w, 0), "parameters[1] is fp16");
  FAILS(ADAM(&adam, whole, w, MIXED), unsupported_parameter, "parameters[1]: Adam has no meaning for int32");
  steps[1] = -1;
  REFUSED(ADAM(&adam, q, w, 0), "steps[1] is -1");
  steps[1] = INT64_MAX;
  REFUSED(ADAM(&adam, q, w, 0), "steps[1] is 9223372036854775807");
  CHECK(HOLDS(p, 1) && HOLDS(m, 0) && HOLDS(v, 0) && steps[0] == 3);
  DELETE(p, g, m, v, pair, q, n, w, half, whole);
}

TEST(adam_refuses_squares_in_fp16) {
  const tc_adam_options options = {.struct_size = sizeof options, .learning_rate = 0.001};
  for (int is_half = 0; is_half < 2; is_half++) {
    const tc_datatype state = is_half ? tc_datatype_fp16 : tc_datatype_fp32;
    tc_tensor_t parameter = new_tensor(tc_datatype_fp16, DIMS(1)), gradient = new_tensor(tc_datatype_fp16, DIMS(1));
    tc_tensor_t mean = tensor_of(state, DIMS(1), FLOATS(0)), square = tensor_of(state, DIMS(1), FLOATS(0)), result = VECTOR(0);
    int64_t step = 0;
    OK(tc_fill(parameter, tc_scalar_int(1), 0, NULL));
    for (int turn = 0; turn < 2; turn++) {
      OK(tc_fill(gradient, tc_scalar_float(turn ? 0 : 0.001), 0, NULL));
      const tc_status status = tc_foreach_adam(&options, TENSORS(parameter), TENSORS(gradient), TENSORS(mean), TENSORS(square),
                                               NO_TENSORS, 1, &step, 0, NULL);
      if (is_half) REFUSED(status, "exp_avg_sqs[0] is fp16");
      CHECK(is_half ? strstr(tc_get_last_error(), "pass fp32") != NULL : status == tc_status_success);
    }
    OK(tc_copy(parameter, result, 0, NULL));
    CHECK(is_half ? HOLDS(result, 1) && step == 0 : fabs(*floats_of(result) - 0.998) < 0.001);
    DELETE(parameter, gradient, mean, square, result);
  }
}
