// Trains a small network to fit sin(x). The forward and backward passes are plain C, as they would be
// the host's own kernels; tensorcore zeroes and clips the gradients, and takes the AdamW step.
#include <math.h>

#include "check.h"

enum { num_hidden = 32, num_samples = 64, num_steps = 600 };
enum { input_weights, input_biases, output_weights, output_bias, num_tensors };
enum { parameters, gradients, means, squares, num_lists };

static const int64_t lengths[num_tensors] = {num_hidden, num_hidden, num_hidden, 1};

// Adds the gradients of the mean squared error to `slopes`, and returns that error.
static double backward(float* const values[num_tensors], float* const slopes[num_tensors]) {
  double loss = 0;
  for (int sample = 0; sample < num_samples; sample++) {
    float x = 6.0f * (float)sample / (num_samples - 1) - 3, y = values[output_bias][0], hidden[num_hidden];
    for (int unit = 0; unit < num_hidden; unit++) {
      hidden[unit] = tanhf(values[input_weights][unit] * x + values[input_biases][unit]);
      y += values[output_weights][unit] * hidden[unit];
    }
    float error = y - sinf(x), slope = 2 * error / num_samples;
    loss += error * error / num_samples;
    slopes[output_bias][0] += slope;
    for (int unit = 0; unit < num_hidden; unit++) {
      float inner = slope * values[output_weights][unit] * (1 - hidden[unit] * hidden[unit]);
      slopes[output_weights][unit] += slope * hidden[unit];
      slopes[input_weights][unit] += inner * x;
      slopes[input_biases][unit] += inner;
    }
  }
  return loss;
}

// A kernel of our own. For random numbers in order, it is run without a threadpool.
static tc_status randomize(void* context, const tc_chunk* chunk) {
  uint32_t* seed = context;
  float* values = chunk->data[parameters];
  for (size_t index = 0; index < chunk->num_elements; index++) {
    *seed = *seed * 1664525 + 1013904223;
    values[index] = (float)(*seed >> 8) / (1 << 24) - 0.5f;
  }
  return tc_status_success;
}

int main(void) {
  const tc_scalar zero = tc_scalar_int(0);
  tc_tensor_t tensors[num_lists][num_tensors];
  float* data[num_lists][num_tensors];
  tc_tensor_list lists[num_lists];
  for (int list = 0; list < num_lists; list++) {
    for (int index = 0; index < num_tensors; index++) {
      check(tc_create_tensor(tc_datatype_fp32, 1, &lengths[index], NULL, &tensors[list][index]));
      data[list][index] = describe(tensors[list][index]).data;
    }
    lists[list] = (tc_tensor_list){num_tensors, tensors[list]};
    check(tc_foreach_fill(lists[list], 1, &zero, 0, NULL));
  }

  // The lists are checked once, here. The loop below allocates nothing.
  tc_foreach_plan_t plan;
  uint32_t every_list = (1 << num_lists) - 1, seed = 1;
  check(tc_create_foreach_plan(num_lists, lists, every_list, 0, &plan));
  check(tc_foreach_plan_run(plan, randomize, &seed, 0, 0, NULL));

  tc_adam_options adamw = {.struct_size = sizeof adamw, .weight_decay = 0.01, .decoupled_weight_decay = true};
  int64_t steps[num_tensors] = {0};
  double first_loss = 0, loss = 0, norm;
  for (int step = 0; step <= num_steps; step++) {
    check(tc_foreach_plan_fill(plan, gradients, 1, &zero, 0, NULL));
    loss = backward(data[parameters], data[gradients]);
    check(tc_foreach_plan_clip_norm(plan, tc_norm_two, gradients, 1.0, &norm, 0, NULL));
    adamw.learning_rate = 0.02 * (num_steps - step) / num_steps;
    // Without amsgrad, the fifth list is ignored.
    check(tc_foreach_plan_adam(plan, &adamw, parameters, gradients, means, squares, 0, num_tensors, steps, 0, NULL));
    if (step == 0) first_loss = loss;
    if (step % 100 == 0) printf("step %3d: loss %.6f, gradient norm %.4f\n", step, loss, norm);
  }
  EXPECT(loss < first_loss / 100);

  check(tc_delete_foreach_plan(plan));
  for (int list = 0; list < num_lists; list++) {
    for (int index = 0; index < num_tensors; index++) check(tc_delete_tensor(tensors[list][index]));
  }
  return EXIT_SUCCESS;
}
