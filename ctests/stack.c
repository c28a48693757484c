// No call uses more than 56 KB of stack. What lies below the caller is painted first, and looked at afterwards.
#include "operator_ways.h"

// The promise is for the release build. A debug build keeps more in its frames, by an amount that varies with the target.
#ifdef DEBUG_LIBRARY
enum { STACK_LIMIT = 72 * 1024 };
#else
enum { STACK_LIMIT = 56 * 1024 };
#endif
enum { PAINTED_SIZE = 256 * 1024, PAINT = 0xA7 };

static volatile uintptr_t painted;
static size_t deepest;

__attribute__((noinline)) static void paint(void) {
  _Alignas(16) char room[PAINTED_SIZE];
  memset(room, PAINT, sizeof room);
  __asm__ volatile("" : : "r"(room) : "memory");
  painted = (uintptr_t)room;
}

__attribute__((noinline)) static void measure(void) {
  const volatile uint64_t* word = (const volatile uint64_t*)painted;
  while (*word == PAINT * UINT64_C(0x0101010101010101)) word++;
  const size_t used = painted + PAINTED_SIZE - (uintptr_t)word;
  if (used > deepest) deepest = used;
}

// Checks the calls since the last time. STACK_REPORT=1 prints each figure.
static void check_depth(const char* name, uint32_t type, uint32_t op) {
  if (deepest > STACK_LIMIT || getenv("STACK_REPORT")) printf("%6u bytes: %s %u %u\n", (unsigned)deepest, name, type, op);
  CHECK(deepest <= STACK_LIMIT);
  deepest = 0;
}

#define MEASURE(call) (paint(), OK(call), measure(), check_depth(#call, 0, 0))
#define REQUIRE_PLAIN_STACK() \
  if (is_instrumented()) SKIP("the tool changes the stack")

__attribute__((noinline)) static void use_too_much(void) {
  char room[STACK_LIMIT];
  __asm__ volatile("" : : "r"(memset(room, 0, sizeof room)) : "memory");
}

TEST(a_call_that_uses_too_much_is_seen) {
  REQUIRE_PLAIN_STACK();
  paint(), use_too_much(), measure();
  CHECK(deepest > STACK_LIMIT - 512 && deepest < STACK_LIMIT + 512);
  deepest = 0;
}

// On the calling thread, so that the tasks' stack counts, with that of the pool's own code.
static void run_in_turn(void* context, size_t count, tc_task_fn task, void* task_context) {
  for ((void)context; count > 0;) task(task_context, --count);
}

static tc_threadpool_t new_pool(void) {
  tc_threadpool_t pool = NULL;
  OK(tc_wrap_threadpool(2, run_in_turn, NULL, 0, &pool));
  return pool;
}

TEST(every_operator_in_every_way) {
  REQUIRE_PLAIN_STACK();
  tc_threadpool_t pool = new_pool();
  before_call = paint, after_call = measure;
  FOR_EACH_OPERATOR(type, op) {
    for (int round = 0; round < (type <= tc_operator_type_binary ? 6 : 40); round++) {
      sample it;
      state = (type * 100 + op) * 100 + round;
      make_sample(&it, type, op);
      paint(), OK(run_sample(&it, pool)), measure();
      try_every_way(&it, pool);
      free_sample(&it);
    }
    check_depth("the operator with type and op", type, op);
  }
  OK(tc_delete_threadpool(pool));
}

enum { SIDE = 512 };
static const int64_t square[] = {SIDE, SIDE}, by_columns[] = {1, SIDE};

static tc_tensor_t matrix(tc_datatype datatype, bool is_transposed) {
  tc_tensor_t tensor = NULL;
  OK(tc_create_tensor(datatype, 2, square, NULL, &tensor));
  OK(tc_fill(tensor, tc_scalar_int(1), 0, NULL));
  if (is_transposed) OK(tc_resize_strided(tensor, 2, square, by_columns));
  return tensor;
}

static tc_array array_of(tc_tensor_t tensor) {
  tc_tensor_info info = {.struct_size = sizeof info};
  OK(tc_get_tensor_info(tensor, &info));
  return (tc_array){info.data, info.storage_size, info.datatype, 0, 2, square, info.layout.strides[0] == 1 ? by_columns : NULL};
}

#define ONE(tensor) ((tc_tensor_list){1, &tensor})

// The deepest paths are those of large operands that must be both rearranged and cast.
TEST(large_transposed_operands_of_mixed_datatypes) {
  REQUIRE_PLAIN_STACK();
  tc_threadpool_t pool = new_pool();
  tc_tensor_t a = matrix(tc_datatype_fp32, false), b = matrix(tc_datatype_fp16, true), c = matrix(tc_datatype_bf16, true);
  tc_tensor_t y = matrix(tc_datatype_fp64, true), q = matrix(tc_datatype_int8, false), mask = matrix(tc_datatype_bool, true);
  tc_tensor_t turned = matrix(tc_datatype_fp32, true), mean = matrix(tc_datatype_fp32, false), variance = matrix(tc_datatype_fp32, true);
  static tc_quantization_params params[SIDE];
  const tc_scalar half = tc_scalar_float(0.5);
  const uint32_t mixed = TC_FLAG_MIXED_DATATYPES;
  int64_t step = 0;
  double total;
  MEASURE(tc_binary(tc_binary_op_add, a, b, y, 0, pool));
  MEASURE(tc_binary(tc_binary_op_pow, c, b, a, 0, pool));
  MEASURE(tc_unary(tc_unary_op_sine, 0, NULL, b, a, 0, pool));
  MEASURE(tc_copy(b, a, 0, pool));
  MEASURE(tc_quantize_dynamic(b, 1, q, SIDE, params, 0, pool));
  MEASURE(tc_dequantize_dynamic(q, 1, SIDE, params, b, 0, pool));
  MEASURE(tc_foreach_binary(tc_binary_op_add, ONE(a), ONE(b), ONE(y), mixed, pool));
  MEASURE(tc_foreach_addcmul(ONE(a), ONE(b), ONE(c), 1, &half, ONE(y), mixed, pool));
  MEASURE(tc_foreach_clip_norm(tc_norm_two, ONE(b), 1, &total, 0, pool));
  const tc_adam_options adam = {.struct_size = sizeof adam, .learning_rate = 0.1};
  MEASURE(tc_foreach_adam(&adam, ONE(a), ONE(turned), ONE(mean), ONE(variance), (tc_tensor_list){0}, 1, &step, 0, pool));

  // Each operator that can take matrices, along each axis.
  before_call = paint, after_call = measure;
  const tc_operator_type types[] = {tc_operator_type_binary, tc_operator_type_where, tc_operator_type_reduce,
                                    tc_operator_type_cumulative_sum, tc_operator_type_softmax, tc_operator_type_layer_norm,
                                    tc_operator_type_top_k, tc_operator_type_concatenate, tc_operator_type_quantize};
  for (size_t index = 0; index < 2 * sizeof types / sizeof *types; index++) {
    const tc_operator_type type = types[index / 2];
    sample it = {.op = {sizeof it.op, type, 0, 0, it.axes, 0, it.params, 0, 0}, .axes = {index % 2}, .num_inputs = 1, .num_outputs = 1};
    const bool is_where = type == tc_operator_type_where, is_norm = type == tc_operator_type_layer_norm;
    const tc_tensor_t inputs[] = {is_where ? mask : b, a, c};
    for (size_t position = 0; position < 3; position++) it.inputs[position] = array_of(inputs[position]);
    if (type == tc_operator_type_binary) it.op.op = tc_binary_op_add;
    if (type == tc_operator_type_reduce) it.op.op = tc_reduce_op_variance;
    if (type == tc_operator_type_reduce || is_norm) add_param(&it, tc_scalar_int(1));
    if (type == tc_operator_type_binary || type >= tc_operator_type_concatenate) it.num_inputs = 2;
    if (is_where || is_norm) it.num_inputs = 3;
    it.op.num_axes = type >= tc_operator_type_reduce && type != tc_operator_type_quantize;
    tc_shape shape;
    OK(tc_infer_operator(&it.op, it.num_inputs, it.inputs, 1, it.inferred, &shape));
    it.outputs[0] = new_array(it.layouts, type == tc_operator_type_quantize ? tc_datatype_int8 : tc_datatype_fp64, shape, false);
    paint(), OK(run_sample(&it, pool)), measure();
    OK(in_a_graph(&it, pool));
    free(it.outputs[0].data);
    check_depth("on matrices, the operator with type and axis", type, index % 2);
  }
  const tc_tensor_t tensors[] = {a, b, c, y, q, mask, turned, mean, variance};
  for (size_t index = 0; index < sizeof tensors / sizeof *tensors; index++) OK(tc_delete_tensor(tensors[index]));
  OK(tc_delete_threadpool(pool));
}

// Threads that share a row keep their totals on the caller's stack, above a worker that gathers and casts.
TEST(few_long_rows_that_are_staged) {
  REQUIRE_PLAIN_STACK();
  enum { LEN = SIDE * SIDE, ROOM = 2 * LEN * sizeof(double) };
  tc_threadpool_t pool = new_pool();
  void* zeros = calloc(ROOM, 1);
  // The first is one row over both axes, and the others have columns.
  const tc_layout views[] = {{{2, {SIDE, SIDE}}, {1, SIDE}, 0}, {{2, {LEN, 1}}, {2, 1}, 0},
                             {{2, {LEN / 4, 3}}, {8, 2}, 0}, {{2, {LEN / 64, 48}}, {128, 2}, 0}};
  const uint32_t operators[][2] = {{tc_operator_type_reduce, tc_reduce_op_argmax}, {tc_operator_type_reduce, tc_reduce_op_sum},
                                   {tc_operator_type_layer_norm, 0}, {tc_operator_type_softmax, 0}, {tc_operator_type_cumulative_sum, 0}};
  const tc_datatype datatypes[] = {tc_datatype_fp16, tc_datatype_bf16, tc_datatype_fp64};
  before_call = paint, after_call = measure;
  for (size_t view = 0; view < sizeof views / sizeof *views; view++) {
    for (size_t index = 0; index < (view == 0 ? 3 : 5); index++) {
      const tc_operator_type type = operators[index][0];
      sample it = {.op = {sizeof it.op, type, operators[index][1], view == 0 ? 2 : 1, it.axes, 0, it.params, 0, 0},
                   .axes = {0, 1}, .num_inputs = type == tc_operator_type_layer_norm ? 3 : 1, .num_outputs = 1};
      if (type == tc_operator_type_layer_norm) add_param(&it, tc_scalar_int(1));
      for (size_t position = 0; position < it.num_inputs; position++) {
        const tc_layout* layout = memcpy(&it.layouts[3 + position], &views[view], sizeof *views);
        it.inputs[position] = (tc_array){zeros, ROOM, datatypes[position], 0, 2, layout->shape.dims, layout->strides};
      }
      tc_shape shape;
      OK(tc_infer_operator(&it.op, it.num_inputs, it.inputs, 1, it.inferred, &shape));
      it.outputs[0] = new_array(it.layouts, it.inferred[0], shape, false);
      paint(), OK(run_sample(&it, pool)), measure();
      OK(on_tensors(&it, pool));
      OK(in_a_graph(&it, pool));
      free(it.outputs[0].data);
      check_depth("on long rows, the operator with type and view", type, (uint32_t)view);
    }
  }
  free(zeros);
  OK(tc_delete_threadpool(pool));
}

TEST(a_fused_chain_on_such_operands_and_its_pictures) {
  REQUIRE_PLAIN_STACK();
  tc_threadpool_t pool = new_pool();
  const tc_datatype datatypes[] = {tc_datatype_fp32, tc_datatype_fp16, tc_datatype_bf16, tc_datatype_fp64};
  tc_subgraph_t graph = NULL;
  tc_runtime_t runtime = NULL;
  tc_tensor_t tensors[4];
  tc_external_value bindings[4];
  uint32_t ids[4], sum, product;
  OK(tc_create_subgraph(0, &graph));
  for (size_t index = 0; index < 4; index++) {
    const tc_array array = array_of(tensors[index] = matrix(datatypes[index], index > 0));
    OK(tc_define_value(graph, datatypes[index], index < 3 ? TC_FLAG_EXTERNAL_INPUT : TC_FLAG_EXTERNAL_OUTPUT, &ids[index]));
    bindings[index] = (tc_external_value){ids[index], array.data, array.size, array.strides};
  }
  OK(tc_define_value(graph, tc_datatype_fp32, 0, &sum));
  OK(tc_define_value(graph, tc_datatype_fp32, 0, &product));
  OK(tc_define_binary(graph, tc_binary_op_add, ids[0], ids[1], sum, 0));
  OK(tc_define_binary(graph, tc_binary_op_multiply, sum, ids[2], product, 0));
  OK(tc_define_unary(graph, tc_unary_op_gelu, 0, NULL, product, ids[3], 0));
  MEASURE(tc_create_runtime(graph, &(tc_runtime_options){.struct_size = sizeof(tc_runtime_options), .flags = TC_FLAG_THOROUGH}, &runtime));
  for (size_t index = 0; index < 3; index++) OK(tc_reshape_external_value(runtime, ids[index], 2, square));
  paint(), FAILS(tc_reshape_runtime(runtime), reallocation_required, ""), measure();
  MEASURE(tc_setup_runtime(runtime, 4, bindings));
  MEASURE(tc_invoke_runtime(runtime, pool));
  size_t length;
  MEASURE(tc_write_subgraph_dot(graph, 0, NULL, 0, &length));
  paint(), REFUSED(tc_reshape_external_value(runtime, ids[0], 1, (int64_t[]){-1}), "-1"), measure();
  check_depth("a failure", 0, 0);
  OK(tc_delete_runtime(runtime));
  OK(tc_delete_subgraph(graph));
  for (size_t index = 0; index < 4; index++) OK(tc_delete_tensor(tensors[index]));
  OK(tc_delete_threadpool(pool));
}

// Small dims in any order, with gaps, so that operands are moved, rows are short and results are broadcast.
TEST(fused_chains_on_random_layouts) {
  REQUIRE_PLAIN_STACK();
  enum { NUM_INPUTS = 3, ROOM = 1 << 21 };
  const int64_t lengths[] = {1, 2, 2, 3, 17, 40, 130, 300};
  const tc_unary_op endings[] = {tc_unary_op_relu, tc_unary_op_relu, tc_unary_op_gelu, tc_unary_op_sine};
  const tc_datatype datatypes[] = {tc_datatype_fp32, tc_datatype_fp16, tc_datatype_fp64};
  tc_threadpool_t pool = new_pool();
  char* memory = calloc(NUM_INPUTS + 1, ROOM);
  for (int round = 0; round < 1500; round++) {
    state = round;
    const size_t num_inputs = round ? 1 + below(NUM_INPUTS) : 1;
    const bool is_mixed = round % 4 == 3;
    int64_t dims[3] = {2, 130, 2}, own_dims[NUM_INPUTS + 1][3], strides[NUM_INPUTS + 1][3];
    for (size_t axis = 0; axis < 3 && round; axis++) dims[axis] = lengths[below(axis ? 8 : 4)];
    tc_subgraph_t graph = NULL;
    tc_runtime_t runtime = NULL;
    tc_external_value bindings[NUM_INPUTS + 1];
    OK(tc_create_subgraph(0, &graph));
    for (uint32_t id = 0, defined; id <= num_inputs; id++) {
      const size_t first = below(3), step = 1 + below(2);
      for (int64_t turn = 0, stride = 1; turn < 3; turn++) {
        const size_t axis = (first + turn * step) % 3;
        own_dims[id][axis] = id > 0 && id < num_inputs && !below(4) ? 1 : dims[axis];
        strides[id][axis] = round ? stride : (int64_t[][3]){{260, 2, 1}, {2, 4, 1}}[id][axis];
        stride = stride * own_dims[id][axis] + (axis == first && !below(3));
      }
      const uint32_t flags = id < num_inputs ? TC_FLAG_EXTERNAL_INPUT : TC_FLAG_EXTERNAL_OUTPUT;
      OK(tc_define_value(graph, datatypes[is_mixed ? below(3) : 0], flags, &defined));
      bindings[id] = (tc_external_value){defined, memory + id * ROOM, ROOM, strides[id]};
    }
    uint32_t last = 0, next;
    for (uint32_t id = 0; id < num_inputs; id++, last = next) {
      OK(tc_define_value(graph, datatypes[is_mixed ? below(3) : 0], 0, &next));
      OK(id ? tc_define_binary(graph, tc_binary_op_multiply, last, id, next, 0)
            : tc_define_binary_scalar(graph, tc_binary_op_add, last, tc_scalar_int(1), next, 0));
    }
    OK(tc_define_unary(graph, endings[round ? below(4) : 0], 0, NULL, last, (uint32_t)num_inputs, 0));
    OK(tc_create_runtime(graph, NULL, &runtime));
    for (uint32_t id = 0; id < num_inputs; id++) OK(tc_reshape_external_value(runtime, id, 3, own_dims[id]));
    FAILS(tc_reshape_runtime(runtime), reallocation_required, "");
    OK(tc_setup_runtime(runtime, num_inputs + 1, bindings));
    paint(), OK(tc_invoke_runtime(runtime, round % 2 ? pool : NULL)), measure();
    OK(tc_delete_runtime(runtime));
    OK(tc_delete_subgraph(graph));
  }
  check_depth("fused chains", 0, 0);
  free(memory);
  OK(tc_delete_threadpool(pool));
}
