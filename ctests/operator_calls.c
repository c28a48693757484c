// Every operator, on random layouts: the calls on arrays, on tensors and in a graph give the same bits, whatever
// overlaps and whichever allocation fails. SAMPLES=1000 in the environment tries each operator more often.
#include "heap.h"
#include "operator_ways.h"

static long failing_allocation;

static void for_each_sample(int share, void (*try_sample)(sample*, tc_threadpool_t)) {
  const char* count = getenv("SAMPLES");
  tc_threadpool_t pool;
  OK(tc_create_threadpool(3, 0, &pool));
  FOR_EACH_OPERATOR(type, op) {
    // The ops of a type share most of their code.
    const int num_samples = (count ? atoi(count) : 12) * (last_op(type) > 10 ? 1 : 4) / share;
    for (int seed = 1, failed_before = num_failed_checks; seed <= num_samples && num_failed_checks == failed_before; seed++) {
      sample it;
      state = (uint64_t)share << 56 | (uint64_t)seed << 16 | type << 8 | op;
      make_sample(&it, type, op);
      OK(run_sample(&it, NULL));
      try_sample(&it, pool);
      if (num_failed_checks != failed_before) printf("in sample %d of type %u, op %u\n", seed, type, op);
      free_sample(&it);
    }
  }
  OK(tc_delete_threadpool(pool));
}

TEST(every_call_gives_the_same_bits) { for_each_sample(1, try_every_way); }

static void fail_each_allocation(sample* it, tc_threadpool_t pool) {
  (void)pool;
  way* const ways[] = {on_tensors_that_grow, over_an_input, in_a_graph};
  for (size_t index = 0; index < sizeof ways / sizeof *ways; index++) {
    const uint64_t first_state = state;
    for (long number = 1;; number++) {
      state = first_state;
      failing_allocation = number;
      num_heap_failures = 0;
      const tc_status status = ways[index](it, NULL);
      CHECK(status == tc_status_success || (status == tc_status_out_of_memory && num_heap_failures > 0));
      if (num_heap_failures == 0) break;
    }
  }
  failing_allocation = 0;
}

static void start_failing(void) {
  if (failing_allocation) fail_allocation(failing_allocation, true);
}

TEST(running_out_of_memory_is_a_status_and_changes_no_output) {
  REQUIRE_HEAP_COUNT();
  before_call = start_failing;
  after_call = stop_failing;
  for_each_sample(6, fail_each_allocation);
  before_call = after_call = do_nothing;
}

static void count_allocations(sample* it, tc_threadpool_t pool) {
  const tc_array* sorted = it->outputs[0].datatype ? it->outputs : it->outputs + 1;
  if (it->op.type == tc_operator_type_top_k && sorted->num_dims) {
    if (sorted->dims[it->axes[0] < 0 ? it->axes[0] + (int64_t)sorted->num_dims : it->axes[0]] > 1024) return;
  }
  const tc_datatype stored = it->outputs[0].datatype;
  if (it->op.flags & TC_FLAG_ACCUMULATE && (stored == tc_datatype_fp16 || stored == tc_datatype_bf16)) return;
  if (it->num_inputs > 18) return;
  const long before = num_heap_calls;
  OK(tc_infer_operator(&it->op, it->num_inputs, it->inputs, it->num_outputs, NULL, NULL));
  OK(run_sample(it, NULL));
  CHECK(num_heap_calls == before);
  OK(run_sample(it, pool));
  CHECK(num_heap_calls <= before + (it->op.type == tc_operator_type_attention));
}

TEST(a_call_on_arrays_allocates_nothing) {
  REQUIRE_HEAP_COUNT();
  for_each_sample(2, count_allocations);
}
