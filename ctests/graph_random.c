// Random graphs, through random shapes, give the bits of the eager operators.
// GRAPHS=100000 in the environment runs more of them.
#include <math.h>

#include "graphs.h"
#include "operator_table.h"

enum { MAX_VALUES = 256, NUM_INPUTS = 4, NUM_RUNS = 8, GUARD = 0xa5 };

typedef enum kind {
  INPUT, UNARY, BINARY, SCALAR, FULL_LIKE, TRANSPOSE, FLATTEN, UNFLATTEN, EXPAND, CONCATENATE, WINDOW, FIRST_ROW,
  REQUANTIZE, CUSTOM, CUSTOM_IN_PLACE, OPERATOR, ONE_HEAD,
} kind;

// A value with the node that makes it. Value 0 is [side, side]; the others that nodes pick from
// have `side` or 1 as each of their two dims, so they all broadcast.
typedef struct item {
  kind kind;
  uint32_t op;
  int a, b;
  // For the kind OPERATOR. It has the inputs a, b and c, or fewer, and one output that is present.
  tc_operator_type type;
  int c, num_inputs, num_outputs;
  int64_t axis;
  uint32_t flags;
  bool has_one_dim, is_internal;
  tc_datatype datatype;
  bool is_output, is_picked_from;
  uint32_t id;
  tc_tensor_t expected;
  unsigned char* buffer;
  bool is_transposed;
  int64_t strides[2];
} item;

static item items[MAX_VALUES];
static int num_items;
// Some operators have no result over no elements.
static bool needs_elements;
// Whether the graph is mostly long chains in fp32, which run in registers.
static bool is_chained;

static tc_datatype any_datatype(void) {
  static const tc_datatype others[] = {tc_datatype_fp16, tc_datatype_bf16, tc_datatype_fp64, tc_datatype_int32,
                                       tc_datatype_uint8, tc_datatype_bool, tc_datatype_complex64};
  return below(is_chained ? 32 : 4) ? tc_datatype_fp32 : others[below(LENGTH(others))];
}

// Mostly the latest, which makes chains.
static int pick(void) {
  int index = below(is_chained ? 24 : 3) ? num_items - 1 : below(num_items);
  return items[index].is_picked_from ? index : pick();
}

static tc_status ask_for_scratch(void* context, tc_reshape_call* call) {
  (void)context;
  call->scratch_size = (size_t)call->inputs[0].dims[1] * 9;
  return tc_status_success;
}

// Writes all that it is given before it reads, so bytes that it shares by mistake show.
static tc_status copy_elements(void* context, const tc_run_call* call) {
  const tc_node_value *from = call->inputs[0], *to = call->outputs[0];
  size_t size = size_of(from->datatype);
  int64_t rows = from->layout.shape.dims[0], columns = from->layout.shape.dims[1];
  const int64_t* strides = context ? from->layout.strides : to->layout.strides;
  if (call->scratch) memset(call->scratch, 0x5a, call->scratch_size);
  if (to->data) memset(to->data, 0x5a, (size_t)(rows * columns) * size);
  for (int64_t at = 0; at < rows * columns; at++) {
    memcpy((char*)to->data + at * size, (char*)from->data + (at / columns * strides[0] + at % columns * strides[1]) * size, size);
  }
  return tc_status_success;
}

static tc_status copy_unless_in_place(void* context, const tc_run_call* call) {
  if (call->inputs[0]->data != call->outputs[0]->data) return copy_elements(context, call);
  if (call->scratch) memset(call->scratch, 0x5a, call->scratch_size);
  return tc_status_success;
}

#define PARAMS ((const tc_scalar[]){tc_scalar_int(1), tc_scalar_int(3)})
#define OPERAND tc_scalar_float(0.75)

#define ANY_UNARY (1 + below(last_op(tc_operator_type_unary)))
#define ANY_BINARY (1 + below(last_op(tc_operator_type_binary)))

static tc_operator operator_of(const item* it) {
  static tc_scalar params[2];
  const tc_operator_type type = it->type;
  const bool has_axis = type >= tc_operator_type_range_like && type <= tc_operator_type_pad;
  const bool has_pair = type == tc_operator_type_range_like || type == tc_operator_type_pad;
  const bool has_one = type == tc_operator_type_add_scaled || type == tc_operator_type_layer_norm || type == tc_operator_type_rms_norm ||
                       (type == tc_operator_type_reduce && it->op == tc_reduce_op_variance);
  params[0] = tc_scalar_int(type == tc_operator_type_pad ? 0 : 1);
  params[1] = tc_scalar_int(type == tc_operator_type_pad ? 0 : 2);
  // One more before and one fewer after keeps the shape.
  if (type == tc_operator_type_pad && it->op == tc_pad_op_constant) params[0] = tc_scalar_int(1), params[1] = tc_scalar_int(-1);
  return (tc_operator){sizeof(tc_operator), type, it->op, has_axis, &it->axis, has_pair ? 2 : has_one, params, it->flags, 0};
}

static tc_status define_node(const item* it) {
  uint32_t a = items[it->a].id, b = items[it->b].id, y = it->id, strided = it->op ? TC_FLAG_STRIDED_INPUTS : 0;
  const int64_t both_dims[] = {TC_DIM_OF_AXIS + 0, TC_DIM_OF_AXIS + 1};
  tc_custom_node node = {sizeof node, it->op ? items : NULL, NULL, ask_for_scratch, copy_elements, NULL};
  switch (it->kind) {
    case UNARY: return tc_define_unary(graph, it->op, num_unary_params(it->op), PARAMS, a, y, 0);
    case BINARY: return tc_define_binary(graph, it->op, a, b, y, 0);
    case SCALAR: return tc_define_binary_scalar(graph, it->op, a, OPERAND, y, 0);
    case FULL_LIKE: return tc_define_full_like(graph, OPERAND, a, y, 0);
    case TRANSPOSE: return tc_define_permute(graph, DIMS(1, 0), a, y, 0);
    case FLATTEN: return tc_define_reshape(graph, DIMS(-1), a, a, y, 0);
    case UNFLATTEN: return tc_define_reshape(graph, 2, both_dims, b, a, y, 0);
    case ONE_HEAD: return tc_define_reshape(graph, DIMS(1, both_dims[0], both_dims[1]), a, a, y, 0);
    case EXPAND: return tc_define_expand(graph, 2, both_dims, b, a, y, 0);
    case CONCATENATE: return tc_define_concatenate(graph, it->op, IDS(a, b), y, 0);
    case WINDOW: return tc_define_slice(graph, it->op, 0, 0, 1, a, a, y, 0);
    case FIRST_ROW: return tc_define_slice(graph, it->op, 0, 1, 2, a, a, y, 0);
    case REQUANTIZE: return tc_define_unary(graph, tc_unary_op_convert, 0, NULL, convert(a, quantized(0)), y, 0);
    case CUSTOM: return tc_define_custom(graph, &node, 1, &a, 1, &y, strided);
    case CUSTOM_IN_PLACE:
      node.run = copy_unless_in_place;
      return tc_define_custom(graph, &node, IDS(a, b), 1, &y, strided | TC_FLAG_IN_PLACE);
    case OPERATOR:
      return tc_define_operator(graph, (tc_operator[]){operator_of(it)}, it->num_inputs, ID_LIST(a, b, items[it->c].id),
                                it->num_outputs, ID_LIST(TC_NO_VALUE, y) + 2 - it->num_outputs, 0);
    default: return tc_status_success;
  }
}

// Returns `a` if the node is refused.
static int append_item(item next) {
  item* it = &items[num_items];
  *it = next;
  const kind kind = it->kind;
  const tc_datatype datatype = it->datatype;
  it->has_one_dim |= kind == FLATTEN;
  it->is_picked_from = !it->has_one_dim && kind != CONCATENATE && kind != ONE_HEAD && it->type != tc_operator_type_attention;
  it->is_output = kind != INPUT && !it->is_internal && below(is_chained ? 16 : 7) == 0;
  // An operator may have no meaning for its datatypes; a value without a node is harmless unless external.
  if (kind == UNARY || kind == BINARY || kind == SCALAR || kind == OPERATOR) {
    it->id = value(datatype, 0);
    if (define_node(it) != tc_status_success) return it->a;
    if (!it->is_output) return num_items++;
  }
  it->id = value(datatype, kind == INPUT ? TC_FLAG_EXTERNAL_INPUT : it->is_output ? TC_FLAG_EXTERNAL_OUTPUT : 0);
  OK(define_node(it));
  return num_items++;
}

static int append(kind kind, uint32_t op, int a, int b, tc_datatype datatype) {
  return append_item((item){.kind = kind, .op = op, .a = a, .b = b, .datatype = datatype});
}

#define APPEND(operator_type, count, ...) \
  append_item((item){.kind = OPERATOR, .type = operator_type, .num_inputs = count, .axis = axis, __VA_ARGS__})

// Any type but those that have kinds of their own, with operands that suit it at every shape.
static void append_operator(tc_operator_type type, int a, int b) {
  const int64_t axis = below(2);
  const tc_datatype own = items[a].datatype, datatype = below(2) ? own : any_datatype();
  const uint32_t op = last_op(type) ? 1 + below(last_op(type)) : 0, adds = below(2) ? TC_FLAG_ACCUMULATE : 0;
  int other;
  needs_elements |= type == tc_operator_type_reduce || type >= tc_operator_type_index;
  const bool is_norm = type == tc_operator_type_layer_norm || type == tc_operator_type_rms_norm;
  if (is_norm) a = append(EXPAND, 0, a, 0, own);
  // The order of a sum follows the layout, which for every expected value is contiguous.
  if (type >= tc_operator_type_reduce && type <= tc_operator_type_rms_norm) {
    a = append_item((item){.kind = UNARY, .op = tc_unary_op_convert, .a = a, .datatype = own, .is_internal = true});
  }
  switch (type) {
    case tc_operator_type_add_scaled: APPEND(type, 2, .a = a, .b = b, .num_outputs = 1, .datatype = datatype); break;
    case tc_operator_type_where:
      other = append(BINARY, tc_binary_op_equal + below(6), below(2) ? a : below(NUM_INPUTS), b, tc_datatype_bool);
      APPEND(type, 3, .a = other, .b = below(2) ? a : other, .c = below(NUM_INPUTS), .num_outputs = 1, .datatype = datatype);
      break;
    case tc_operator_type_layer_norm:
    case tc_operator_type_rms_norm:
      APPEND(type, 1 + below(2), .a = a, .b = b, .num_outputs = 1, .datatype = datatype);
      break;
    case tc_operator_type_index:
    case tc_operator_type_index_put:
      other = APPEND(tc_operator_type_reduce, 1, .op = tc_reduce_op_argmax, .a = a, .num_outputs = 1, .datatype = tc_datatype_int64, .has_one_dim = true);
      if (other == a) break;
      b = APPEND(tc_operator_type_index, 2, .a = a, .b = other, .num_outputs = 1, .datatype = own);
      if (type == tc_operator_type_index_put) APPEND(type, 3, .a = a, .b = b, .c = other, .flags = adds, .num_outputs = 1, .datatype = own);
      break;
    case tc_operator_type_gather:
    case tc_operator_type_scatter:
      other = APPEND(tc_operator_type_top_k, 1, .a = a, .num_outputs = 2, .datatype = tc_datatype_int64);
      if (other == a) break;
      if (type == tc_operator_type_gather) APPEND(type, 2, .a = a, .b = other, .num_outputs = 1, .datatype = own);
      else APPEND(type, 3, .a = a, .b = a, .c = other, .flags = adds, .num_outputs = 1, .datatype = own);
      break;
    case tc_operator_type_quantize:
    case tc_operator_type_dequantize:
      a = append(EXPAND, 0, a, 0, own);
      b = append(FULL_LIKE, 0, b, b, tc_datatype_fp32);
      other = APPEND(tc_operator_type_quantize, 2, .a = a, .b = b, .num_outputs = 1, .datatype = tc_datatype_int8);
      if (type == tc_operator_type_dequantize) APPEND(type, 2, .a = other, .b = b, .num_outputs = 1, .datatype = tc_datatype_fp32);
      break;
    case tc_operator_type_attention:
      b = append_item((item){.kind = ONE_HEAD, .a = a, .b = a, .datatype = own, .is_internal = true});
      other = APPEND(type, 3, .a = b, .b = b, .c = b, .flags = adds ? TC_FLAG_CAUSAL : 0, .num_outputs = 1, .datatype = own, .is_internal = true);
      append(UNFLATTEN, 0, append(FLATTEN, 0, other, other, own), a, own);
      break;
    default:
      APPEND(type, 1, .op = op, .a = a, .flags = type == tc_operator_type_reduce ? TC_FLAG_KEEP_DIMS : 0, .num_outputs = 1, .datatype = datatype);
  }
}

static void append_link(void) {
  int a = pick(), b = below(8) ? below(NUM_INPUTS) : a, swaps = below(2);
  switch (below(below(8) ? 5 : 7)) {
    case 5: append_operator(tc_operator_type_add_scaled, a, b); break;
    case 6: append_operator(tc_operator_type_where, a, b); break;
    case 0: append(SCALAR, ANY_BINARY, a, a, any_datatype()); break;
    case 1:
    case 2: append(UNARY, ANY_UNARY, a, a, any_datatype()); break;
    default: append(BINARY, below(4) ? 1 + (uint32_t)below(10) : (uint32_t)ANY_BINARY, swaps ? b : a, swaps ? a : b, any_datatype());
  }
}

static void append_any(void) {
  int a = pick(), b = below(2) ? pick() : below(NUM_INPUTS);
  uint32_t axis = below(2);
  tc_datatype own = items[a].datatype;
  switch (below(26)) {
    case 20: append_operator(tc_operator_type_where, a, b); break;
    case 21:
    case 22:
    case 23:
    case 24:
    case 25: append_operator(tc_operator_type_range_like + below(last_type() - tc_operator_type_full_like), a, b); break;
    case 0: append(FULL_LIKE, 0, a, a, any_datatype()); break;
    case 1:
    case 2: append(TRANSPOSE, 0, a, a, own); break;
    case 3: append(UNFLATTEN, 0, append(FLATTEN, 0, a, a, own), a, own); break;
    case 4: append(EXPAND, 0, a, 0, own); break;
    case 5:
      a = append(EXPAND, 0, a, 0, own);
      b = append(EXPAND, 0, append(UNARY, tc_unary_op_convert, b, b, own), 0, own);
      a = append(CONCATENATE, axis, a, b, own);
      append(WINDOW, axis, a, a, own);
      break;
    case 6: append(FIRST_ROW, axis, a, a, own); break;
    case 7: append(REQUANTIZE, 0, append(UNARY, tc_unary_op_convert, a, a, tc_datatype_fp32), a, tc_datatype_fp32); break;
    case 8: append(CUSTOM, axis, a, a, own); break;
    case 9: append(CUSTOM_IN_PLACE, axis, a, b, own); break;
    case 10: append(SCALAR, ANY_BINARY, a, a, any_datatype()); break;
    case 11:
    case 12:
    case 13: append(UNARY, ANY_UNARY, a, a, any_datatype()); break;
    default: append(BINARY, below(3) ? 1 + below(3) : ANY_BINARY, axis ? a : b, axis ? b : a, any_datatype());
  }
}

// A contiguous copy.
static tc_tensor_t copy_of(tc_tensor_t tensor, tc_datatype datatype) {
  tc_shape shape = info_of(tensor).layout.shape;
  tc_tensor_t copy = new_tensor(datatype, shape.num_dims, shape.dims);
  OK(tc_copy(tensor, copy, 0, NULL));
  return copy;
}

static void copy_into_slice(tc_tensor_t from, tc_tensor_t to, int64_t axis, int64_t start, int64_t end) {
  tc_layout layout = info_of(to).layout;
  OK(tc_layout_slice(&layout, axis, start, end, 1, &layout));
  tc_tensor_t part = view_of(to, 2, layout.shape.dims, layout.strides, layout.offset);
  OK(tc_copy(from, part, 0, NULL));
  DELETE(part);
}

// Every expected value is contiguous.
static tc_tensor_t run_eagerly(const item* it, int64_t side, int64_t start) {
  tc_tensor_t a = items[it->a].expected, b = items[it->b].expected, y = new_tensor(it->datatype, DIMS(0));
  tc_layout layout = info_of(a).layout;
  const int64_t* like = (tc_shape[]){info_of(b).layout.shape}->dims;
  bool is_view = false;
  switch (it->kind) {
    case UNARY: OK(tc_unary(it->op, num_unary_params(it->op), PARAMS, a, y, 0, NULL)); break;
    case BINARY: OK(tc_binary(it->op, a, b, y, 0, NULL)); break;
    case SCALAR: OK(tc_binary_scalar(it->op, a, OPERAND, y, 0, NULL)); break;
    case FULL_LIKE: OK(tc_full_like(a, OPERAND, tc_memory_format_default, y, 0, NULL)); break;
    case CONCATENATE:
      OK(tc_resize(y, DIMS(it->op ? side : 2 * side, it->op ? 2 * side : side), tc_memory_format_default));
      copy_into_slice(a, y, it->op, 0, side);
      copy_into_slice(b, y, it->op, side, 2 * side);
      break;
    case REQUANTIZE: {
      static tc_quantization_params params[512];
      tc_tensor_t bytes = new_tensor(tc_datatype_int8, DIMS(0));
      OK(tc_quantize_dynamic(a, 1, bytes, LENGTH(params), params, 0, NULL));
      OK(tc_dequantize_dynamic(bytes, 1, LENGTH(params), params, y, 0, NULL));
      DELETE(bytes);
      break;
    }
    case OPERATOR:
      OK(tc_apply_operator((tc_operator[]){operator_of(it)}, it->num_inputs, (tc_tensor_t[]){a, b, items[it->c].expected},
                           it->num_outputs, (tc_tensor_t[]){NULL, y} + 2 - it->num_outputs, 0, NULL));
      break;
    default: is_view = true;
  }
  if (is_view) {
    if (it->kind == TRANSPOSE) OK(tc_layout_permute(&layout, DIMS(1, 0), &layout));
    if (it->kind == FLATTEN) OK(tc_layout_reshape(&layout, DIMS(-1), &layout));
    if (it->kind == UNFLATTEN) OK(tc_layout_reshape(&layout, 2, like, &layout));
    if (it->kind == ONE_HEAD) OK(tc_layout_reshape(&layout, DIMS(1, like[0], like[1]), &layout));
    if (it->kind == EXPAND) OK(tc_layout_expand(&layout, 2, like, &layout));
    if (it->kind == WINDOW) OK(tc_layout_slice(&layout, it->op, start, start + side, 1, &layout));
    if (it->kind == FIRST_ROW) OK(tc_layout_slice(&layout, it->op, 0, 1, 2, &layout));
    DELETE(y);
    y = view_of(a, layout.shape.num_dims, layout.shape.dims, layout.strides, layout.offset);
  }
  tc_tensor_t result = copy_of(y, it->datatype);
  DELETE(y);
  return result;
}

static tc_tensor_t random_input(tc_datatype datatype, int64_t rows, int64_t columns) {
  tc_tensor_t reals = new_tensor(tc_datatype_fp32, DIMS(rows, columns));
  float* data = floats_of(reals);
  // Positive inputs keep NaNs out of most results, and the edges put a few in.
  static const float edges[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0f, -0.0f, 1e-40f, 3e38f};
  const int lowest = is_chained && below(2) ? 1 : -1500;
  for (int64_t at = 0; at < rows * columns; at++) {
    data[at] = below(300) ? (float)(lowest + below(4001)) / 300 : edges[below(LENGTH(edges))];
  }
  tc_tensor_t tensor = copy_of(reals, datatype);
  DELETE(reals);
  return tensor;
}

// Copies an input's elements to its buffer, or compares an output's with its buffer.
static bool exchange(const item* it) {
  tc_tensor_info info = info_of(it->expected);
  int64_t columns = info.layout.shape.dims[info.layout.shape.num_dims - 1];
  size_t size = size_of(it->datatype);
  for (int64_t at = 0; at < info.num_elements; at++) {
    void* bound = it->buffer + (it->is_transposed ? at / columns + at % columns * it->strides[1] : at) * size;
    const unsigned char* expected = (unsigned char*)info.data + at * size;
    if (it->kind == INPUT) memcpy(bound, expected, size);
    if (memcmp(bound, expected, size) && !are_excused_zeros(it->datatype, bound, expected)) return false;
  }
  return true;
}

static void try_graph(uint64_t seed, tc_threadpool_t pool) {
  state = seed;
  is_chained = seed % 5 >= 3;
  num_items = 0;
  needs_elements = false;
  begin_graph();
  for (int index = 0; index < NUM_INPUTS; index++) append(INPUT, 0, 0, 0, any_datatype());
  for (int count = 1 + below(30); count > 0; count--) is_chained ? append_link() : append_any();
  item* last = &items[num_items];
  *last = (item){.kind = UNARY, .op = tc_unary_op_convert, .a = pick(), .is_output = true};
  last->datatype = items[last->a].datatype;
  last->id = convert(items[last->a].id, value(last->datatype, TC_FLAG_EXTERNAL_OUTPUT));
  num_items++;
  tc_runtime_t runtime = end_graph();

  const int largest = seed % 50 == 0 || seed % 50 == 3 ? 260 : seed % 4 == 0 ? 48 : is_chained ? 20 : 6;
  const size_t size = (size_t)(2 * largest + 1) * (2 * largest + 1) * 8;
  for (item* it = items; it <= last; it++) {
    if (it->kind == INPUT || it->is_output) it->buffer = malloc(size);
  }
  // Most graphs start at their largest shapes, and then must never ask for a setup.
  const bool starts_largest = seed % 3 != 0;
  for (int run = 0; run < (largest > 100 ? 2 : NUM_RUNS); run++) {
    const bool is_largest = starts_largest && run == 0;
    const int64_t side = is_largest ? largest : below(5) || needs_elements ? largest - below(largest) : 0, start = below((int)side + 1);
    tc_external_value bindings[MAX_VALUES];
    size_t num_bindings = 0;
    for (item* it = items; it <= last; it++) {
      if (it->kind == INPUT) {
        bool is_whole = it == items || is_largest;
        int64_t rows = is_whole || below(3) ? side : 1, columns = is_whole || below(3) ? side : 1;
        it->expected = random_input(it->datatype, rows, columns);
        SET_SHAPE(runtime, it->id, rows, columns);
      } else {
        it->expected = run_eagerly(it, side, start);
      }
      // A slice that was dropped has no bounds to set.
      if (it->kind == WINDOW) tc_set_slice_bounds(runtime, it->id, start, start + side);
      if (it->buffer && (run == 0 || (!starts_largest && below(4) == 0))) {
        it->is_transposed = !it->has_one_dim && below(4) == 0;
        it->strides[0] = 1;
        it->strides[1] = 2 * largest + 1;
        bindings[num_bindings++] = (tc_external_value){it->id, it->buffer, size, it->is_transposed ? it->strides : NULL};
      }
    }
    tc_status status = tc_reshape_runtime(runtime);
    CHECK(status == tc_status_success || (status == tc_status_reallocation_required && (run == 0 || !starts_largest)));
    if (status != tc_status_success || num_bindings > 0) OK(tc_setup_runtime(runtime, num_bindings, bindings));
    for (item* it = items; it <= last; it++) {
      if (it->kind == INPUT) exchange(it);
      if (it->is_output) memset(it->buffer, GUARD, size);
    }
    OK(tc_invoke_runtime(runtime, below(2) ? pool : NULL));
    for (item* it = items; it <= last; it++) {
      tc_shape shape = info_of(it->expected).layout.shape;
      if (it->is_output) CHECK(shape_is(value_shape(runtime, it->id), shape.num_dims, shape.dims) && exchange(it));
      DELETE(it->expected);
    }
  }
  for (item* it = items; it <= last; it++) free(it->buffer);
  OK(tc_delete_runtime(runtime));
}

TEST(random_graphs_give_the_bits_of_the_eager_operators) {
  const char* count = getenv("GRAPHS");
  tc_threadpool_t pool;
  OK(tc_create_threadpool(2, 0, &pool));
  for (int seed = 1; seed <= (count ? atoi(count) : 500) && num_failed_checks == 0; seed++) {
    try_graph(seed, pool);
    if (num_failed_checks > 0) printf("in graph %d\n", seed);
  }
  OK(tc_delete_threadpool(pool));
}

TEST(a_chain_of_any_length_runs_each_link_once) {
  enum { COUNT = 1500 };
  static float from[COUNT], to[COUNT];
  count_up(from, COUNT);
  for (int length = 1; length <= 50; length++) {
    begin_graph();
    uint32_t x = input(), y = x;
    for (int link = 1; link <= length; link++) y = add(y, x, link == length ? output() : inner());
    tc_runtime_t runtime = end_graph();
    SET_SHAPE(runtime, x, COUNT);
    RUN(runtime, BIND(x, from), BIND(y, to));
    int num_right = 0;
    for (int at = 0; at < COUNT; at++) num_right += to[at] == (float)(length + 1) * from[at];
    CHECK(num_right == COUNT);
    OK(tc_delete_runtime(runtime));
  }
}

// An output this large is written past the cache, which needs whole cache lines.
TEST(a_huge_chain_may_start_anywhere_in_a_cache_line) {
  enum { COUNT = (6 << 20) + 77, NAN_AT = COUNT / 2 };
  begin_graph();
  uint32_t x = input(), y = negate(add(x, x, inner()), output());
  tc_runtime_t runtime = end_graph();
  float *from = malloc(COUNT * sizeof *from), *block = malloc((COUNT + 16) * sizeof *block);
  float* to = block + ((uintptr_t)block % 64 == 60 ? 2 : 1);
  count_up(from, COUNT);
  from[NAN_AT] = NAN;
  SET_SHAPE(runtime, x, COUNT);
  RUN(runtime, {x, from, COUNT * sizeof *from, NULL}, {y, to, COUNT * sizeof *to, NULL});
  size_t num_right = 0;
  for (size_t at = 0; at < COUNT; at++) num_right += to[at] == -2 * from[at];
  CHECK(num_right == COUNT - 1 && isnan(to[NAN_AT]));
  OK(tc_delete_runtime(runtime));
  free(from);
  free(block);
}
