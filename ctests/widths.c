// Sizes near 2^31 and 2^32 are right or refused, and never wrap; and handles in 32 bits. With 64 bits
// the same sizes are all right.
#include "dlpack_types.h"
#include "graphs.h"

#define POW2(exponent) (INT64_C(1) << (exponent))

// Around each place where a size_t or a ptrdiff_t of 32 bits wraps, for elements of 1 to 16 bytes.
static int64_t edge(size_t index) { return POW2(26 + index / 3) + (int64_t)(index % 3) - 1; }
enum { NUM_EDGES = 3 * 8 };

static const tc_datatype datatypes[] = {tc_datatype_uint8, tc_datatype_fp16, tc_datatype_fp32, tc_datatype_complex128};
static const int64_t sizes[] = {1, 2, 4, 16};

static bool fits(int64_t count) { return count <= PTRDIFF_MAX; }
static tc_status status_for(int64_t count) { return fits(count) ? tc_status_success : tc_status_invalid_parameter; }

#define FOR_EACH_EDGE(n) \
  for (int64_t edge_index = 0, n; n = edge((size_t)edge_index), edge_index < NUM_EDGES; edge_index++)

TEST(elements_and_bytes_are_counted_exactly_or_refused) {
  FOR_EACH_EDGE(n) {
    int64_t count = 0;
    CHECK(tc_shape_num_elements(SHAPE(n), &count) == status_for(n) && count == (fits(n) ? n : 0));
    CHECK(tc_shape_num_elements(SHAPE(3, n), &count) == status_for(3 * n));
    CHECK(tc_shape_num_elements(SHAPE(n, 0), &count) == status_for(n));
    for (size_t type = 0; type < LENGTH(sizes); type++) {
      const tc_layout* layouts[] = {LAYOUT((n), (1), 0), LAYOUT((2), (n - 1), 0), LAYOUT((1), (1), n - 1)};
      for (size_t index = 0; index < LENGTH(layouts); index++) {
        size_t size = 0;
        CHECK(tc_layout_storage_size(layouts[index], datatypes[type], &size) == status_for(n * sizes[type]));
        CHECK((int64_t)size == (fits(n * sizes[type]) ? n * sizes[type] : 0));
      }
    }
  }
}

TEST(shape_rules_give_the_whole_result_or_none) {
  FOR_EACH_EDGE(n) {
    tc_shape half = *SHAPE(n / 2), joined = {0}, padded = {0}, grid = {0};
    CHECK(tc_shape_concatenate(3, (tc_shape[]){half, half, *SHAPE(n % 2)}, 0, &joined) == status_for(n));
    CHECK(tc_shape_pad(SHAPE(1), DIMS(n / 2), LIST(n - n / 2 - 1), &padded) == status_for(n));
    CHECK(!fits(n) || (shape_is(joined, DIMS(n)) && shape_is(padded, DIMS(n))));
    CHECK(tc_shape_broadcast(2, (tc_shape[]){*SHAPE(n / 2, 1), *SHAPE(2)}, &grid) == status_for(n / 2 * 2));
  }
}

// Gives addresses that nothing reads.
static void* pretend(void* last_size, size_t size, size_t alignment) {
  *(size_t*)last_size = size;
  return (void*)alignment;
}

static void* pretend_again(void* last_size, void* data, size_t old_size, size_t size, size_t alignment) {
  return (void)data, (void)old_size, pretend(last_size, size, alignment);
}

static void forget(void* context, void* data, size_t size, size_t alignment) {
  (void)context, (void)data, (void)size, (void)alignment;
}

TEST(an_allocator_is_asked_for_every_byte_or_none) {
  size_t asked;
  tc_allocator allocator = {.struct_size = sizeof allocator, .context = &asked, .allocate = pretend,
                            .reallocate = pretend_again, .deallocate = forget, .device = {kDLCUDA, 0}, .tail_padding = 16};
  tc_tensor_options options = {.struct_size = sizeof options, .allocator = &allocator};
  for (size_t type = 0; type < LENGTH(sizes); type++) {
    tc_tensor_t grown = NULL;
    OK(tc_create_tensor(datatypes[type], DIMS(1), &options, &grown));
    FOR_EACH_EDGE(n) {
      int64_t size = n * sizes[type] + 16;
      tc_tensor_t made = NULL;
      CHECK(tc_resize(grown, DIMS(n), tc_memory_format_default) == status_for(size));
      CHECK(!fits(size) || (int64_t)info_of(grown).storage_size == size - 16);
      asked = 0;
      CHECK(tc_create_tensor(datatypes[type], DIMS(n), &options, &made) == status_for(size));
      CHECK((int64_t)asked == (fits(size) ? size : 0));
      DELETE(made);
    }
    DELETE(grown);
  }
}

TEST(a_view_or_an_array_that_would_wrap_into_its_bytes_is_refused) {
  tc_tensor_t base = counting(DIMS(8)), view = NULL;
  tc_operator negate = {.struct_size = sizeof negate, .type = tc_operator_type_unary, .op = tc_unary_op_negate};
  float results[2];
  tc_array output = {results, sizeof results, tc_datatype_fp32, 0, DIMS(2), NULL};
  FOR_EACH_EDGE(n) {
    REFUSED(tc_create_view(base, LAYOUT((2), (n), 0), 0, &view), "");
    REFUSED(tc_create_view(base, LAYOUT((2), (1), n), 0, &view), "");
    REFUSED(tc_create_view(base, LAYOUT((n), (1), 0), 0, &view), "");
    tc_array input = {floats_of(base), 32, tc_datatype_fp32, 0, DIMS(2), LIST(n)};
    REFUSED(tc_run_operator(&negate, 1, &input, 1, &output, 0, NULL), "");
    // A stride that is never stepped along may be anything.
    input = (tc_array){floats_of(base) + 1, 28, tc_datatype_fp32, 0, DIMS(1, 2), LIST(n, 3)};
    tc_array row = {results, sizeof results, tc_datatype_fp32, 0, DIMS(1, 2), LIST(n, 1)};
    OK(tc_run_operator(&negate, 1, &input, 1, &row, 0, NULL));
    CHECK(HOLDS(results, -1, -4));
  }
  DELETE(base);
}

TEST(a_dlpack_byte_offset_is_kept_whole_or_refused) {
  FOR_EACH_EDGE(n) {
    DLTensor source = {(void*)16, {kDLOpenCL, 0}, 1, {kDLUInt, 8, 1}, (int64_t[]){1}, NULL, (uint64_t)n};
    tc_tensor_t tensor = NULL;
    CHECK(tc_wrap_dltensor(&source, 0, &tensor) == status_for(n + 1));
    CHECK(!tensor || info_of(tensor).layout.offset == n);
    DELETE(tensor);
  }
}

TEST(an_arena_is_as_large_as_its_buffers_or_refused) {
  FOR_EACH_EDGE(n) {
    for (uint32_t flags = 0; flags <= TC_FLAG_THOROUGH; flags += TC_FLAG_THOROUGH) {
      tc_buffer_request buffers[8];
      size_t offsets[8], size = 0, bound = 0;
      for (uint32_t index = 0; index < 8; index++) buffers[index] = (tc_buffer_request){(size_t)((n + index) / 8), 1, index, 8};
      CHECK(tc_plan_memory(8, buffers, flags, offsets, &size) == status_for(n));
      CHECK(tc_plan_memory_lower_bound(8, buffers, &bound) == status_for(n));
      CHECK(!fits(n) || ((int64_t)size == n && bound == size));
    }
  }
}

TEST(a_workspace_holds_all_its_values_or_is_refused) {
  FOR_EACH_EDGE(n) {
    begin_graph();
    uint32_t x = input(), y = inner();
    OK(tc_define_concatenate(graph, 0, IDS(stored(x, inner()), stored(x, inner()), stored(x, inner())), y, 0));
    negate(slice(0, 0, 1, y, inner()), output());
    tc_runtime_t runtime = end_graph();
    SET_SHAPE(runtime, x, n / 32);
    tc_status status = tc_reshape_runtime(runtime);
    if (status == tc_status_reallocation_required) {
      CHECK((int64_t)workspace_size(runtime) >= n / 32 * 12 && workspace_size(runtime) <= PTRDIFF_MAX);
    } else {
      CHECK(status == tc_status_invalid_parameter && !fits(n / 32 * 24));
    }
    OK(tc_delete_runtime(runtime));
  }
}

static tc_status run_on_four(tc_operator op, const tc_array* indices, int64_t output_length) {
  float values[4] = {0}, results[4];
  const int64_t first_axis = 0;
  op.struct_size = sizeof op;
  tc_array inputs[2] = {{values, sizeof values, tc_datatype_fp32, 0, DIMS(4), NULL}, indices ? *indices : (tc_array){0}};
  tc_array output = {results, sizeof results, tc_datatype_fp32, 0, DIMS(output_length), NULL};
  if (op.num_axes == 0) op.num_axes = 1, op.axes = &first_axis;
  return tc_run_operator(&op, indices ? 2 : 1, inputs, 1, &output, 0, NULL);
}

// Each call works with `excess` 0, to which the others are equal in 32 bits.
TEST(indices_and_attributes_are_not_cut_to_32_bits) {
  const int64_t excesses[] = {0, POW2(32), -POW2(32), POW2(62)};
  for (size_t index = 0; index < LENGTH(excesses); index++) {
    int64_t excess = excesses[index];
    tc_status expected = excess ? tc_status_invalid_parameter : tc_status_success;
    _Alignas(8) int64_t position = 1 + excess;
    tc_array indices = {&position, sizeof position, tc_datatype_int64, 0, DIMS(1), NULL};
    tc_scalar amounts[] = {tc_scalar_int(excess), tc_scalar_int(0)}, k = tc_scalar_int(2 + excess);
    for (uint32_t flags = 0; flags <= TC_FLAG_NEGATIVE_INDICES; flags += TC_FLAG_NEGATIVE_INDICES) {
      CHECK(run_on_four((tc_operator){.type = tc_operator_type_index, .flags = flags}, &indices, 1) == expected);
      CHECK(run_on_four((tc_operator){.type = tc_operator_type_gather, .flags = flags}, &indices, 1) == expected);
    }
    CHECK(run_on_four((tc_operator){.type = tc_operator_type_softmax, .num_axes = 1, .axes = &excess}, NULL, 4) == expected);
    CHECK(run_on_four((tc_operator){.type = tc_operator_type_top_k, .num_params = 1, .params = &k}, NULL, 2) == expected);
    for (tc_pad_op op = tc_pad_op_constant; op <= tc_pad_op_replicate; op++) {
      CHECK(run_on_four((tc_operator){.type = tc_operator_type_pad, .op = op, .num_params = 2, .params = amounts}, NULL, 4) == expected);
    }
  }
}

static void run_nothing(void* context, size_t count, tc_task_fn task, void* task_context) {
  (void)context, (void)count, (void)task, (void)task_context;
}

static tc_threadpool_t new_handle(void) {
  tc_threadpool_t pool = NULL;
  tc_wrap_threadpool(1, run_nothing, NULL, 0, &pool);
  return pool;
}

TEST(a_stale_handle_outlasts_four_million_deletions_and_handles_never_run_out) {
  if (HAS_64_BITS) SKIP("no handle of 64 bits is issued twice");
  tc_threadpool_t stale = new_handle(), fresh = NULL;
  OK(tc_delete_threadpool(stale));
  long num_deletions = 0;
  for (; num_deletions < 1 << 24 && (fresh = new_handle()) && fresh != stale; num_deletions++) {
    if (num_deletions % 1000 == 0) REFUSED(tc_delete_threadpool(stale), "not a live");
    tc_delete_threadpool(fresh);
  }
  CHECK(num_deletions >= 1 << 22 && fresh == stale);
  OK(tc_delete_threadpool(fresh));
}

TEST(live_handles_of_32_bits_are_limited) {
  if (HAS_64_BITS) SKIP("the limit is 2^26 here");
  enum { LIMIT = 1 << 18 };
  static tc_storage_t storages[LIMIT + 1];
  size_t count = 0;
  while (count <= LIMIT && !tc_create_storage(0, NULL, 0, &storages[count])) count++;
  FAILS(tc_create_storage(0, NULL, 0, &storages[LIMIT]), out_of_memory, "262144");
  CHECK(count == LIMIT);
  while (count > 0) OK(tc_delete_storage(storages[--count]));
}
