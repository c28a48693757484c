// A random call of attention as plain numbers, its result in fp64, and the many ways to pass the same numbers.
#ifndef ATTENTION_SCENE_H
#define ATTENTION_SCENE_H

#include <float.h>

#include "arrays.h"
#include "operator_table.h"

enum { MAX_BATCH = 3, MAX_HEADS = 24 };

// The arrays are contiguous, with the batch first. Every float datatype holds their numbers, and int8 those of the
// caches. The query is the exception, unless `is_coarse`.
typedef struct scene {
  int64_t batch, heads, key_heads, queries, keys, width, value_width, lengths[MAX_BATCH], window;
  float *query, *key, *value, *mask, sinks[MAX_HEADS], scale, cap;
  // Each is 1, or else the whole dim.
  int64_t mask_batch, mask_heads, mask_queries;
  bool is_causal, has_sinks, is_coarse;
} scene;

static inline int64_t one_of(size_t count, const int64_t* choices) { return choices[below((int)count)]; }

static inline float* new_floats(int64_t count) { return calloc((size_t)count + 1, sizeof(float)); }

static inline float* random_floats(int64_t count, int steps, float step) {
  float* floats = new_floats(count);
  for (int64_t index = 0; index < count; index++) floats[index] = (float)(below(2 * steps + 1) - steps) * step;
  return floats;
}

static inline float* mask_row(const scene* it, int64_t entry, int64_t head, int64_t query) {
  return it->mask + ((entry % it->mask_batch * it->mask_heads + head % it->mask_heads) * it->mask_queries + query % it->mask_queries) * it->keys;
}

static inline void add_mask(scene* it) {
  it->mask_batch = below(2) ? it->batch : 1;
  it->mask_heads = below(3) ? 1 : it->heads;
  it->mask_queries = below(3) ? it->queries : 1;
  const int64_t rows = it->mask_batch * it->mask_heads * it->mask_queries;
  it->mask = random_floats(rows * it->keys, below(2) ? 0 : 20, 0.125f);
  // Runs of hidden keys, which all rows share or each has to itself.
  const int longest = (int)one_of(DIMS(1, 8, 150)), is_shared = below(2), has_lowest = !below(3);
  const uint64_t first_state = state;
  for (int64_t row = 0; row < rows; row++) {
    if (is_shared) state = first_state;
    for (int64_t key = 0, is_hidden = below(2); key < it->keys; is_hidden = !is_hidden) {
      const float hiding = has_lowest && below(2) ? -0x1.fep127f : -INFINITY;
      for (int count = 1 + below(longest); count > 0 && key < it->keys; count--, key++) {
        if (is_hidden) it->mask[row * it->keys + key] = hiding;
      }
    }
  }
}

// It takes at most about `budget` multiplications.
static inline scene new_scene(int64_t budget) {
  scene it;
  do {
    it = (scene){.batch = below(3) ? 1 : 2 + below(MAX_BATCH - 1)};
    it.key_heads = 1 + below(3);
    it.heads = it.key_heads * one_of(DIMS(1, 1, 2, 3, 4, 8));
    it.queries = 1 + below((int)one_of(DIMS(1, 4, 20, 70)));
    it.keys = 1 + below((int)one_of(DIMS(20, 70, 300, 1500)));
    it.width = one_of(DIMS(1, 7, 12, 16, 32, 32, 64, 64, 72, 80, 96, 128, 136, 264));
    it.value_width = below(3) ? it.width : 1 + below(140);
  } while (it.batch * it.heads * it.queries * it.keys * (it.width + it.value_width + 20) > budget);
  for (int entry = 0; entry < it.batch; entry++) it.lengths[entry] = below(2) ? it.keys : below((int)it.keys + 1);
  it.is_coarse = below(2);
  it.query = random_floats(it.batch * it.heads * it.queries * it.width, it.is_coarse ? 100 : 100000, it.is_coarse ? 0x1p-5f : 3e-5f);
  it.key = random_floats(it.batch * it.key_heads * it.keys * it.width, 30, 0x1p-4f);
  it.value = random_floats(it.batch * it.key_heads * it.keys * it.value_width, 30, 0x1p-4f);
  it.scale = below(4) ? 1 / sqrtf((float)it.width) : 2;
  it.cap = below(4) ? 0 : 3;
  it.window = below(3) ? 0 : 1 + below((int)it.keys);
  it.is_causal = below(2);
  it.has_sinks = !below(3);
  for (int head = 0; head < it.heads; head++) it.sinks[head] = (float)below(40) / 4 - 3;
  if (below(2)) add_mask(&it);
  return it;
}

static inline void free_scene(scene* it) { free(it->query), free(it->key), free(it->value), free(it->mask); }

static inline int64_t result_count(const scene* it) { return it->batch * it->heads * it->queries * it->value_width; }

// What is added to each key's score, which is -infinity if it is hidden.
static inline void find_addends(const scene* it, int64_t entry, int64_t head, int64_t query, float* addends) {
  const int64_t position = it->lengths[entry] - it->queries + query;
  bool sees_plainly = false;
  for (int64_t key = 0; key < it->keys; key++) {
    const bool is_hidden =
        key >= it->lengths[entry] || (it->is_causal && key > position) || (it->window && llabs(key - position) >= it->window);
    addends[key] = is_hidden ? -INFINITY : it->mask ? mask_row(it, entry, head, query)[key] : 0;
    sees_plainly |= addends[key] >= -1e38;
  }
  for (int64_t key = 0; key < it->keys; key++) {
    if (sees_plainly && addends[key] < -1e38) addends[key] = -INFINITY;
  }
}

static inline double* result_in_double(const scene* it) {
  double *result = calloc((size_t)result_count(it), sizeof *result), *scores = calloc((size_t)it->keys, sizeof *scores);
  float* addends = new_floats(it->keys);
  for (int64_t row = 0; row < it->batch * it->heads * it->queries; row++) {
    const int64_t head = row / it->queries % it->heads, entry = row / it->queries / it->heads;
    const int64_t first_key = (entry * it->key_heads + head / (it->heads / it->key_heads)) * it->keys;
    find_addends(it, entry, head, row % it->queries, addends);
    double maximum = it->has_sinks ? it->sinks[head] : -DBL_MAX;
    for (int64_t key = 0; key < it->keys; key++) {
      double score = 0;
      for (int64_t at = 0; at < it->width; at++) score += (double)it->query[row * it->width + at] * it->key[(first_key + key) * it->width + at];
      scores[key] = (it->cap ? it->cap * tanh(score * it->scale / it->cap) : score * it->scale) + addends[key];
      maximum = fmax(maximum, scores[key]);
    }
    double total = it->has_sinks ? exp(it->sinks[head] - maximum) : 0;
    for (int64_t key = 0; key < it->keys; key++) total += scores[key] = exp(scores[key] - maximum);
    for (int64_t key = 0; key < it->keys && total; key++) {
      for (int64_t at = 0; at < it->value_width; at++) {
        result[row * it->value_width + at] += scores[key] / total * it->value[(first_key + key) * it->value_width + at];
      }
    }
  }
  free(scores), free(addends);
  return result;
}

static inline void convert(const tc_array* from, const tc_array* to) {
  OK(tc_run_operator(OPERATOR(unary, .op = tc_unary_op_convert), 1, from, 1, to, 0, NULL));
}

static inline tc_array plain_array(float* floats, const tc_shape* shape) {
  tc_array array = {floats, 0, tc_datatype_fp32, 0, shape->num_dims, shape->dims, NULL};
  array.size = (size_t)count_of(&array) * sizeof *floats;
  return array;
}

// Half have any strides, and most of the rest the tokens before the heads.
static inline tc_array any_array(tc_layout* layout, tc_datatype datatype, tc_shape shape, bool is_plain) {
  if (!is_plain && !below(3)) return new_array(layout, datatype, shape, false);
  const bool has_tokens_first = !is_plain && shape.num_dims >= 4 && below(3);
  *layout = (tc_layout){shape, {0}, 0};
  int64_t stride = 1;
  for (size_t place = shape.num_dims; place-- > 0;) {
    const size_t axis = has_tokens_first && (place == 1 || place == 2) ? 3 - place : place;
    layout->strides[axis] = stride + (place == 3 && shape.num_dims == 5 ? 2 : 0);
    stride = layout->strides[axis] * shape.dims[axis];
  }
  size_t size;
  OK(tc_layout_storage_size(layout, datatype, &size));
  return (tc_array){memset(malloc(size), GAP, size), size, datatype, 0, shape.num_dims, layout->shape.dims, layout->strides};
}

static inline void set_input(sample* call, size_t position, tc_datatype datatype, float* floats, tc_shape shape, bool is_plain) {
  const tc_array from = plain_array(floats, &shape);
  call->inputs[position] = any_array(&call->layouts[3 + position], datatype, shape, is_plain);
  convert(&from, &call->inputs[position]);
}

static inline tc_datatype any_of_three(bool is_plain) { return is_plain ? tc_datatype_fp32 : tc_datatype_fp16 + below(3); }

// Which is 0 for the key and 1 for the value. Rows that `slots` leaves out, or that no query may see, hold NaN.
static inline void set_cache(sample* call, const scene* it, size_t which, int64_t rows, const float* slots, bool is_plain) {
  const int64_t width = which ? it->value_width : it->width, heads = it->batch * it->key_heads;
  float* floats = new_floats(heads * rows * width);
  for (int64_t index = 0; index < heads * rows * width; index++) floats[index] = NAN;
  for (int64_t head = 0; head < heads; head++) {
    for (int64_t key = 0; key < it->lengths[head / it->key_heads]; key++) {
      memcpy(floats + (head * rows + (int64_t)slots[key]) * width, (which ? it->value : it->key) + (head * it->keys + key) * width,
             (size_t)width * sizeof *floats);
    }
  }
  if (is_plain || below(3)) {
    set_input(call, 1 + which, any_of_three(is_plain), floats, *SHAPE(it->batch, it->key_heads, rows, width), is_plain);
    free(floats);
    return;
  }
  int64_t block = one_of(DIMS(32, 32, 16, 4, width));
  if (width % block) block = width;
  const int64_t count = heads * rows * (width / block);
  const bool has_zero_points = below(2);
  float *scales = new_floats(count), *zero_points = random_floats(count, has_zero_points ? 5 : 0, 1);
  for (int64_t run = 0; run < count; run++) {
    scales[run] = isnan(floats[run * block]) ? NAN : 0x1p-4f / (float)(1 << below(3));
    for (float* x = floats + run * block; x < floats + (run + 1) * block; x++) *x = isnan(*x) ? 0 : *x / scales[run] + zero_points[run];
  }
  const tc_shape of_runs = *SHAPE(it->batch, it->key_heads, rows, width / block, 1);
  set_input(call, 1 + which, tc_datatype_int8, floats, *SHAPE(it->batch, it->key_heads, rows, width / block, block), false);
  set_input(call, 7 + which, any_float(), scales, of_runs, false);
  if (has_zero_points) set_input(call, 9 + which, below(2) ? tc_datatype_int8 : tc_datatype_int64, zero_points, of_runs, false);
  free(floats), free(scales), free(zero_points);
}

static inline void set_mask(sample* call, const scene* it, bool is_plain) {
  const int64_t count = it->mask_batch * it->mask_heads * it->mask_queries * it->keys;
  bool has_lowest = false, has_bias = false;
  float* seen = new_floats(count);
  for (int64_t index = 0; index < count; index++) {
    has_lowest |= it->mask[index] < -1e38 && isfinite(it->mask[index]);
    has_bias |= it->mask[index] != 0 && isfinite(it->mask[index]);
    seen[index] = it->mask[index] == 0;
  }
  tc_datatype datatype = !is_plain && !has_bias && below(2) ? tc_datatype_bool : any_of_three(is_plain);
  if (has_lowest && datatype == tc_datatype_fp16) datatype = tc_datatype_bf16;
  set_input(call, 3, datatype, datatype == tc_datatype_bool ? seen : it->mask,
            *SHAPE(it->mask_batch, it->mask_heads, it->mask_queries, it->keys), is_plain);
  free(seen);
}

// The library's result. Unless `is_plain`, the operands have random datatypes, strides and slots.
static inline float* result_of(const scene* it, bool is_plain, tc_threadpool_t pool) {
  sample call = {.op = {sizeof call.op, tc_operator_type_attention, 0, 0, NULL, 0, call.params, it->is_causal ? TC_FLAG_CAUSAL : 0, 0},
                 .num_inputs = 11, .num_outputs = 1};
  add_param(&call, tc_scalar_float(it->scale)), add_param(&call, tc_scalar_float(it->cap)), add_param(&call, tc_scalar_int(it->window));
  set_input(&call, 0, any_of_three(is_plain || !it->is_coarse), it->query, *SHAPE(it->batch, it->heads, it->queries, it->width), is_plain);
  const bool has_slots = !is_plain && !below(3);
  const int64_t rows = it->keys + (has_slots ? 16 : 0), shift = has_slots ? below((int)rows) : 0, is_reversed = has_slots && below(2);
  float *slots = new_floats(it->keys), lengths[MAX_BATCH];
  for (int64_t key = 0; key < it->keys; key++) slots[key] = (float)(((is_reversed ? rows - key : key) + shift) % rows);
  if (has_slots) set_input(&call, 6, below(2) ? tc_datatype_int32 : tc_datatype_int64, slots, *SHAPE(it->keys), false);
  for (size_t which = 0; which < 2; which++) set_cache(&call, it, which, rows, slots, is_plain);
  if (it->mask) set_mask(&call, it, is_plain);
  for (int entry = 0; entry < it->batch; entry++) {
    lengths[entry] = (float)it->lengths[entry];
    if (entry == it->batch - 1 && (entry || it->lengths[0] != it->keys)) set_input(&call, 4, tc_datatype_int32, lengths, *SHAPE(it->batch), is_plain);
  }
  if (it->has_sinks) set_input(&call, 5, any_of_three(is_plain), (float*)it->sinks, *SHAPE(it->heads), is_plain);
  const tc_shape shape = *SHAPE(it->batch, it->heads, it->queries, it->value_width);
  call.outputs[0] = any_array(call.layouts, tc_datatype_fp32, shape, is_plain);
  OK(run_sample(&call, pool));
  const tc_array result = plain_array(new_floats(result_count(it)), &shape);
  convert(call.outputs, &result);
  free_sample(&call), free(slots);
  return result.data;
}

#endif
