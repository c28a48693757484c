// Attention on random scenes: its error, and each clause of its promise on bits. SCENES=1000 tries more.
#include "attention_scene.h"

// `try_scene` gets the result for plain operands on one thread.
static void for_each_scene(int salt, int64_t budget, void (*try_scene)(scene*, const float*)) {
  const int count = getenv("SCENES") ? atoi(getenv("SCENES")) : 40;
  for (int seed = 1, failed_before = num_failed_checks; seed <= count && num_failed_checks == failed_before; seed++) {
    state = (uint64_t)salt << 32 | (uint64_t)seed;
    scene it = new_scene(budget);
    float* result = result_of(&it, true, NULL);
    try_scene(&it, result);
    if (num_failed_checks != failed_before) printf("in scene %d\n", seed);
    free(result), free_scene(&it);
  }
}

// Frees `found`.
static bool has_bits(float* found, const float* expected, int64_t count) {
  const bool is_same = !memcmp(found, expected, (size_t)count * sizeof *found);
  free(found);
  return is_same;
}

static uint64_t digest = 1;

static void compare_with_double(scene* it, const float* result) {
  double *expected = result_in_double(it), error = 0;
  for (int64_t index = 0; index < result_count(it); index++) {
    if (!(fabs(result[index] - expected[index]) <= error)) error = isnan(result[index]) ? INFINITY : fabs(result[index] - expected[index]);
    uint32_t bits;
    memcpy(&bits, result + index, sizeof bits);
    digest = (digest ^ bits) * UINT64_C(0x100000001B3);
  }
  // A score's error grows with its size.
  CHECK(error < (it->scale == 2 ? 1e-5 * sqrt((double)it->width) : 4e-6));
  free(expected);
}

TEST(the_result_is_near_that_in_fp64) {
  for_each_scene(1, 2000000, compare_with_double);
  // `cargo test` expects the same line from every instruction set.
  printf("digest %016llx\n", (unsigned long long)digest);
}

static void run_backwards(void* context, size_t count, tc_task_fn task, void* task_context) {
  for ((void)context; count > 0;) task(task_context, --count);
}

static void pass_otherwise(scene* it, const float* result) {
  tc_threadpool_t pools[3] = {NULL};
  OK(tc_create_threadpool(2 + (size_t)below(2), 0, &pools[1]));
  OK(tc_wrap_threadpool(4 + (size_t)below(30), run_backwards, NULL, 0, &pools[2]));
  for (int index = 0; index < 3; index++) {
    CHECK(has_bits(result_of(it, false, pools[index]), result, result_count(it)));
    OK(tc_delete_threadpool(pools[index]));
  }
}

TEST(datatypes_strides_slots_and_pools_change_no_bit) { for_each_scene(2, 1500000, pass_otherwise); }

// Some queries of one head of one entry, in a call of their own. Causal ones get no key after the last of them, and
// the others get the rules as a mask.
static void take_part(scene* it, const float* result) {
  for (int round = 0; round < 4; round++) {
    const int64_t entry = below((int)it->batch), head = below((int)it->heads), first = below((int)it->queries);
    const int64_t row = (entry * it->heads + head) * it->queries + first;
    const int64_t key_head = entry * it->key_heads + head / (it->heads / it->key_heads);
    scene part = *it;
    part.batch = part.heads = part.key_heads = part.mask_batch = part.mask_heads = 1;
    part.mask_queries = part.queries = round % 2 ? 1 : 1 + below((int)(it->queries - first));
    part.query += row * it->width, part.key += key_head * it->keys * it->width, part.value += key_head * it->keys * it->value_width;
    part.sinks[0] = it->sinks[head];
    part.mask = NULL;
    part.keys = part.lengths[0] = it->lengths[entry] - (it->queries - first - part.queries);
    if (!it->is_causal || it->mask || part.keys <= 0 || round == 3) {
      part.keys = part.lengths[0] = it->keys;
      part.is_causal = false, part.window = 0;
      part.mask = new_floats(part.queries * it->keys);
      for (int64_t query = 0; query < part.queries; query++) find_addends(it, entry, head, first + query, part.mask + query * it->keys);
    }
    CHECK(has_bits(result_of(&part, below(2), NULL), result + row * it->value_width, part.queries * it->value_width));
    free(part.mask);
  }
}

TEST(other_rows_the_grouping_and_the_way_of_hiding_change_no_bit) { for_each_scene(3, 1500000, take_part); }

static void spoil_hidden_keys(scene* it, const float* result) {
  const int64_t entry = below((int)it->batch), head = below((int)it->heads), query = below((int)it->queries);
  const int64_t key_head = entry * it->key_heads + head / (it->heads / it->key_heads);
  float* addends = new_floats(it->keys);
  find_addends(it, entry, head, query, addends);
  for (int64_t key = 0; key < it->keys; key++) {
    if (addends[key] != -INFINITY) continue;
    if (below(2)) it->key[(key_head * it->keys + key) * it->width + below((int)it->width)] = below(2) ? NAN : INFINITY;
    if (below(2)) it->value[(key_head * it->keys + key) * it->value_width + below((int)it->value_width)] = below(2) ? NAN : INFINITY;
  }
  tc_threadpool_t pool;
  OK(tc_wrap_threadpool(1 + 4 * (size_t)below(2), run_backwards, NULL, 0, &pool));
  float* spoiled = result_of(it, true, pool);
  const int64_t start = ((entry * it->heads + head) * it->queries + query) * it->value_width;
  CHECK(!memcmp(spoiled + start, result + start, (size_t)it->value_width * sizeof *result));
  OK(tc_delete_threadpool(pool));
  free(spoiled), free(addends);
}

TEST(hidden_keys_may_hold_anything) { for_each_scene(4, 500000, spoil_hidden_keys); }

static scene causal_scene(int64_t heads, int64_t queries, int64_t keys, int64_t width) {
  state = 5;
  scene it = {.batch = 1, .heads = heads, .key_heads = 1, .queries = queries, .keys = keys, .width = width, .value_width = width,
              .lengths = {keys}, .scale = 0.25f, .is_causal = true};
  it.query = random_floats(heads * queries * width, 100000, 3e-5f);
  it.key = random_floats(keys * width, 30, 0x1p-4f);
  it.value = random_floats(keys * width, 30, 0x1p-4f);
  return it;
}

TEST(a_token_of_a_prompt_has_the_bits_of_that_token_alone) {
  scene prompt = causal_scene(1, 700, 700, 16), token = prompt;
  float* result = result_of(&prompt, true, NULL);
  token.queries = 1, token.keys = token.lengths[0] = 600, token.query += 599 * 16;
  CHECK(has_bits(result_of(&token, true, NULL), result + 599 * 16, 16));
  free(result), free_scene(&prompt);
}

// So many keys that the threads' sums are folded in several rounds.
TEST(a_long_context_has_the_same_bits_on_a_pool) {
  scene it = causal_scene(4, 1, 60000, 16);
  tc_threadpool_t pool;
  OK(tc_create_threadpool(2, 0, &pool));
  float* result = result_of(&it, true, NULL);
  CHECK(has_bits(result_of(&it, true, pool), result, result_count(&it)));
  OK(tc_delete_threadpool(pool));
  free(result), free_scene(&it);
}
