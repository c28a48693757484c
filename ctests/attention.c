// Attention on small inputs whose results are known, and what it refuses.
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "arrays.h"
#include "heap.h"

#define ABSENT ((tc_array){0})
#define PARAMS(...) .num_params = sizeof((tc_scalar[]){__VA_ARGS__}) / sizeof(tc_scalar), .params = (tc_scalar[]){__VA_ARGS__}
#define ONE tc_scalar_int(1)
#define NO_CAP tc_scalar_int(0)
#define PLAIN OPERATOR(attention, PARAMS(ONE))
#define CAUSAL OPERATOR(attention, PARAMS(ONE), .flags = TC_FLAG_CAUSAL)
// One head of width 1.
#define TOKENS(values, count) ARRAY(values, fp32, 1, count, 1)
#define ATTEND(op, queries, ...) tc_run_operator(op, ARRAYS(__VA_ARGS__), ARRAYS(TOKENS(y, queries)), 0, NULL)

static float zeros[8], values[] = {1, 2, 6, 10}, y[8];

static bool is_near(float found, double expected) { return fabs(found - expected) <= 1e-6 * fabs(expected); }

TEST(a_query_that_sees_no_key_gives_zeros) {
  bool seen[] = {1, 1, 1, 0, 0, 0};
  float added[] = {0, 0, 0, -INFINITY, -INFINITY, -INFINITY};
  OK(ATTEND(PLAIN, 2, TOKENS(zeros, 2), TOKENS(zeros, 3), TOKENS(values, 3), ARRAY(seen, bool, 2, 3)));
  CHECK(HOLDS(y, float, 3, 0));
  y[1] = 7;
  OK(ATTEND(PLAIN, 2, TOKENS(zeros, 2), TOKENS(zeros, 3), TOKENS(values, 3), ARRAY(added, fp32, 2, 3)));
  CHECK(HOLDS(y, float, 3, 0));
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(zeros, 0), TOKENS(values, 0)));
  CHECK(HOLDS(y, float, 0));
}

TEST(the_lowest_float_hides_a_key_unless_it_would_hide_all) {
  float all[] = {-FLT_MAX, -FLT_MAX, -FLT_MAX}, last[] = {0, 0, -FLT_MAX}, keys[] = {0, 0, NAN};
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(zeros, 3), TOKENS(values, 3), ARRAY(all, fp32, 3)));
  CHECK(y[0] == 3);
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(keys, 3), TOKENS(values, 3), ARRAY(last, fp32, 3)));
  CHECK(y[0] == 1.5f);
  float first_two[] = {-FLT_MAX, -FLT_MAX, 0};
  OK(ATTEND(CAUSAL, 3, TOKENS(zeros, 3), TOKENS(zeros, 3), TOKENS(values, 3), ARRAY(first_two, fp32, 3)));
  CHECK(HOLDS(y, float, 1, 1.5f, 6));
}

TEST(a_score_that_is_nan_or_infinite_gives_nan) {
  float nan[] = {NAN}, one[] = {1}, keys[] = {0, INFINITY, 0}, low_keys[] = {0, 0, -INFINITY};
  OK(ATTEND(PLAIN, 1, TOKENS(nan, 1), TOKENS(zeros, 3), TOKENS(values, 3)));
  CHECK(isnan(y[0]));
  OK(ATTEND(PLAIN, 1, TOKENS(one, 1), TOKENS(keys, 3), TOKENS(values, 3)));
  CHECK(isnan(y[0]));
  OK(ATTEND(PLAIN, 1, TOKENS(one, 1), TOKENS(low_keys, 3), TOKENS(values, 3)));
  CHECK(y[0] == 1.5f);
}

TEST(a_hidden_value_changes_nothing) {
  float spoiled[] = {1, 2, NAN};
  int32_t length[] = {2};
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(zeros, 3), TOKENS(spoiled, 3), ABSENT, (tc_array){length, 4, tc_datatype_int32, 0, 0, NULL, NULL}));
  CHECK(y[0] == 1.5f);
  OK(ATTEND(CAUSAL, 3, TOKENS(zeros, 3), TOKENS(zeros, 3), TOKENS(spoiled, 3)));
  CHECK(y[0] == 1 && y[1] == 1.5f && isnan(y[2]));
}

TEST(the_queries_are_the_last_tokens) {
  OK(ATTEND(CAUSAL, 2, TOKENS(zeros, 2), TOKENS(zeros, 3), TOKENS(values, 3)));
  CHECK(HOLDS(y, float, 1.5f, 3));
  OK(ATTEND(CAUSAL, 3, TOKENS(zeros, 3), TOKENS(zeros, 2), TOKENS(values, 2)));
  CHECK(HOLDS(y, float, 0, 1, 1.5f));
}

TEST(a_window_counts_the_token_itself) {
  OK(ATTEND(OPERATOR(attention, PARAMS(ONE, NO_CAP, tc_scalar_int(2)), .flags = TC_FLAG_CAUSAL), 4, TOKENS(zeros, 4), TOKENS(zeros, 4),
            TOKENS(values, 4)));
  CHECK(HOLDS(y, float, 1, 1.5f, 4, 8));
  OK(ATTEND(OPERATOR(attention, PARAMS(ONE, NO_CAP, tc_scalar_int(2))), 4, TOKENS(zeros, 4), TOKENS(zeros, 4), TOKENS(values, 4)));
  CHECK(HOLDS(y, float, 1.5f, 3, 6, 8));
  OK(ATTEND(OPERATOR(attention, PARAMS(ONE, NO_CAP, tc_scalar_int(INT64_MAX))), 4, TOKENS(zeros, 4), TOKENS(zeros, 2), TOKENS(values, 2)));
  CHECK(HOLDS(y, float, 1.5f, 1.5f, 1.5f, 1.5f));
}

TEST(neighbouring_heads_share_a_key_head) {
  float tens[] = {10, 20};
  OK(tc_run_operator(PLAIN, ARRAYS(ARRAY(zeros, fp32, 6, 1, 1), ARRAY(zeros, fp32, 2, 1, 1), ARRAY(tens, fp32, 2, 1, 1)),
                     ARRAYS(ARRAY(y, fp32, 6, 1, 1)), 0, NULL));
  CHECK(HOLDS(y, float, 10, 10, 10, 20, 20, 20));
}

TEST(halves_are_worked_in_fp32) {
  uint16_t query[] = {0x5cb0}, keys[] = {0x5cb0, 0x5cac};  // 300; 300 and 299
  OK(ATTEND(PLAIN, 1, ARRAY(query, fp16, 1, 1, 1), ARRAY(keys, fp16, 1, 2, 1), TOKENS(values, 2)));
  CHECK(y[0] == 1);
}

TEST(the_cap_comes_before_the_mask) {
  float one[] = {1}, keys[] = {0, 4, 0}, spread[] = {0, 1, 100}, mask[] = {0, 0, -INFINITY};
  OK(ATTEND(OPERATOR(attention, PARAMS(ONE, tc_scalar_int(2))), 1, TOKENS(one, 1), TOKENS(keys, 3), TOKENS(spread, 3), ARRAY(mask, fp32, 3)));
  CHECK(is_near(y[0], 0.873034));
}

TEST(a_sink_is_a_score_without_a_value) {
  float ones[] = {1, 1, 1};
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(zeros, 3), TOKENS(ones, 3), ABSENT, ABSENT, ARRAY(zeros, fp32, 1)));
  CHECK(y[0] == 0.75f);
}

TEST(what_overflows_on_the_way_is_right) {
  float large[] = {3e38f, 3e38f, 3e38f}, query[] = {1e20f}, keys[] = {1e20f, 2e20f}, low_keys[] = {-2e20f, -1e20f};
  OK(ATTEND(PLAIN, 1, TOKENS(zeros, 1), TOKENS(zeros, 3), TOKENS(large, 3)));
  CHECK(y[0] == 3e38f);
  OK(ATTEND(PLAIN, 1, TOKENS(query, 1), TOKENS(keys, 2), TOKENS(values, 2)));
  CHECK(y[0] == 2);
  OK(ATTEND(PLAIN, 1, TOKENS(query, 1), TOKENS(low_keys, 2), TOKENS(values, 2)));
  CHECK(y[0] == 2);
}

TEST(a_small_weight_of_a_large_value_counts) {
  float one[] = {1}, keys[] = {0, -80}, far_apart[] = {0, 1e35f};
  OK(ATTEND(PLAIN, 1, TOKENS(one, 1), TOKENS(keys, 2), TOKENS(far_apart, 2)));
  CHECK(is_near(y[0], exp(-80) * 1e35f));
}

TEST(a_width_of_0_gives_the_mean) {
  OK(ATTEND(OPERATOR(attention, .flags = 0), 1, ARRAY(zeros, fp32, 1, 1, 0), ARRAY(zeros, fp32, 1, 3, 0), TOKENS(values, 3)));
  CHECK(y[0] == 3);
}

TEST(slots_from_the_length_on_are_not_read) {
  int64_t slots[] = {3, 3, 0, -5}, length[] = {3};
  OK(tc_run_operator(PLAIN, ARRAYS(ARRAY(zeros, fp32, 1, 1, 1, 1), TOKENS(zeros, 4), TOKENS(values, 4), ABSENT, ARRAY(length, int64, 1), ABSENT,
                                   ARRAY(slots, int64, 4)), ARRAYS(ARRAY(y, fp32, 1, 1, 1, 1)), 0, NULL));
  CHECK(y[0] == 7);
}

TEST(bad_operands_are_refused_with_their_values) {
  int32_t four[] = {4}, slots[] = {0, 3};
  int8_t levels[8] = {0};
  const tc_array query = TOKENS(zeros, 1), key = TOKENS(zeros, 3), value = TOKENS(values, 3), length = {four, 4, tc_datatype_int32, 0, 0, NULL, NULL};
  y[0] = 7;
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ABSENT, length), "inputs[4]: the length of batch entry [] is 4, but there are 3 keys");
  four[0] = -1;
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ABSENT, length), "is -1, but there are 3 keys");
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ABSENT, ABSENT, ABSENT, ARRAY(slots, int32, 2)), "slot of key 1 of batch entry [] is 3, but the caches have 3 rows");
  REFUSED(ATTEND(PLAIN, 1, ARRAY(zeros, fp32, 5, 1, 1), ARRAY(zeros, fp32, 2, 1, 1), ARRAY(values, fp32, 2, 1, 1)),
          "the key has shape [2, 1, 1] and the query [5, 1, 1], but the key heads must divide");
  REFUSED(ATTEND(PLAIN, 1, query, ARRAY(zeros, fp32, 1, 3, 2), value), "their widths must be equal");
  REFUSED(ATTEND(PLAIN, 1, query, key, TOKENS(values, 4)), "the value has shape [1, 4, 1] and the key [1, 3, 1]");
  REFUSED(ATTEND(PLAIN, 1, ARRAY(zeros, fp32, 1, 1), key, value), "the query has shape [1, 1], but needs");
  REFUSED(ATTEND(PLAIN, 1, ARRAY(zeros, fp32, 2, 1, 1, 1), ARRAY(zeros, fp32, 3, 1, 1, 1), TOKENS(values, 1)), "the leading dims of the key");
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ARRAY(zeros, fp32, 2)), "the mask, [2], does not broadcast to [1, 1, 3]");
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ABSENT, ABSENT, ARRAY(zeros, fp32, 2)), "the sinks, [2], does not broadcast to [1]");
  REFUSED(ATTEND(PLAIN, 1, query, ARRAY(levels, int8, 1, 3, 1), value), "is int8, but the key must be");
  REFUSED(ATTEND(PLAIN, 1, query, ARRAY(levels, int8, 1, 3, 1, 1), value, ABSENT, ABSENT, ABSENT, ABSENT, ARRAY(zeros, fp32, 2, 1)),
          "key_scale, [2, 1], does not broadcast to [1, 3, 1, 1]");
  REFUSED(ATTEND(PLAIN, 1, query, key, value, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ARRAY(levels, int8, 1)), "there is no scale");
  REFUSED(ATTEND(PLAIN, 1, query, key, ABSENT), "attention needs inputs[2]");
  REFUSED(ATTEND(OPERATOR(attention, PARAMS(tc_scalar_float(INFINITY))), 1, query, key, value), "params[0] of attention is inf");
  REFUSED(ATTEND(OPERATOR(attention, PARAMS(ONE, tc_scalar_float(NAN))), 1, query, key, value), "params[1] of attention is NaN");
  REFUSED(ATTEND(OPERATOR(attention, PARAMS(ONE, tc_scalar_int(-1))), 1, query, key, value), "params[1] of attention is -1");
  REFUSED(ATTEND(OPERATOR(attention, PARAMS(ONE, NO_CAP, tc_scalar_int(-1))), 1, query, key, value), "params[2] of attention is -1");
  REFUSED(ATTEND(OPERATOR(attention, PARAMS(ONE, NO_CAP, tc_scalar_float(2.5))), 1, query, key, value), "params[2] of attention is 2.5");
  CHECK(y[0] == 7);
}

enum { HEADS = 2, QUERIES = 20, KEYS = 2000, WIDTH = 160 };
static float many[KEYS * WIDTH], results[HEADS * QUERIES * WIDTH];

static tc_status attend_to_many(int64_t queries, int64_t width, tc_threadpool_t pool) {
  const tc_array in_place = ARRAY(results, fp32, HEADS, queries, width), cache = ARRAY(many, fp32, 1, KEYS / (queries > 1 ? 20 : 1), width);
  return tc_run_operator(CAUSAL, ARRAYS(in_place, cache, cache), ARRAYS(in_place), 0, pool);
}

TEST(it_allocates_once_at_most) {
  REQUIRE_HEAP_COUNT();
  tc_threadpool_t pool;
  OK(tc_create_threadpool(2, 0, &pool));
  for (int64_t queries = 1; queries <= QUERIES; queries += QUERIES - 1) {
    long before = num_heap_calls;
    OK(attend_to_many(queries, 128, NULL));
    CHECK(num_heap_calls == before);
    OK(attend_to_many(queries, WIDTH, pool));
    CHECK(num_heap_calls <= before + 1);
  }
  OK(tc_delete_threadpool(pool));
}

static size_t most_tasks;

static void count_tasks(void* context, size_t count, tc_task_fn task, void* task_context) {
  if (count > most_tasks) most_tasks = count;
  for ((void)context; count > 0;) task(task_context, --count);
}

TEST(a_token_with_one_key_head_uses_the_whole_pool) {
  tc_threadpool_t pool;
  OK(tc_wrap_threadpool(4, count_tasks, NULL, 0, &pool));
  OK(attend_to_many(1, 128, pool));
  CHECK(most_tasks == 4);
  OK(tc_delete_threadpool(pool));
}

TEST(hidden_keys_raise_no_exception) {
  if (is_instrumented()) SKIP("valgrind keeps no flags");
  feclearexcept(FE_ALL_EXCEPT);
  OK(attend_to_many(QUERIES, 72, NULL));
  OK(attend_to_many(2, 72, NULL));
  OK(ATTEND(CAUSAL, 3, TOKENS(zeros, 3), TOKENS(zeros, 2), TOKENS(values, 2)));
  CHECK(!fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO));
}
