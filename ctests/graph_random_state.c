// Random graphs with state agree with running their nodes one by one, in the order of their definition,
// and are refused just when no order would do. GRAPHS=100000 in the environment runs more of them.
#include "graph_operators.h"

enum { MAX_ITEMS = 32, NUM_INPUTS = 4, MAX_SIDE = 40, NUM_RUNS = 6 };

// Every value is [side, side]. The first three kinds are views.
typedef enum kind {
  TRANSPOSE, SAME_SHAPE, REPEATED_ROW, NEGATE, ADD, MINIMUM, WHERE_LESS, JOIN, CUSTOM, CUSTOM_IN_PLACE, PUT_ROW, NUM_KINDS, INPUT
} kind;

typedef struct item {
  kind kind;
  int a, b;
  // The item that it overwrites, or -1; and the one whose bytes it may show.
  int old, shown;
  bool is_external, is_overwritten, is_needed;
  uint32_t id;
  int64_t strides[2];
  float* data;
  float expected[MAX_SIDE * MAX_SIDE];
} item;

static item items[MAX_ITEMS];
static int num_items;
static uint64_t random_state;
static int64_t row, next_row;
static uint32_t row_index;

static int below(int limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (int)((random_state >> 33) % (uint64_t)limit);
}

static float element(const tc_node_value* value, int64_t at) {
  int64_t side = value->layout.shape.dims[1];
  return ((float*)value->data)[at / side * value->layout.strides[0] + at % side * value->layout.strides[1]];
}

// a - b. It spoils its output first unless that is its first input, so bytes that are shared by mistake show.
static tc_status subtract(void* may_be_in_place, const tc_run_call* call) {
  float* y = call->outputs[0]->data;
  int64_t count = call->outputs[0]->num_elements;
  if (!may_be_in_place || y != call->inputs[0]->data) memset(y, 0x5a, (size_t)count * sizeof *y);
  for (int64_t at = 0; at < count; at++) y[at] = element(call->inputs[0], at);
  for (int64_t at = 0; at < count; at++) y[at] -= element(call->inputs[1], at);
  return tc_status_success;
}

static void define_nodes(const item* it) {
  uint32_t a = items[it->a].id, b = items[it->b].id, y = it->id;
  const int64_t both_dims[] = {TC_DIM_OF_AXIS + 0, TC_DIM_OF_AXIS + 1};
  tc_custom_node custom = {sizeof custom, it->kind == CUSTOM ? NULL : items, NULL, NULL, subtract, NULL};
  uint32_t flags = (below(2) ? TC_FLAG_STRIDED_INPUTS : 0) | (it->kind == CUSTOM ? 0 : TC_FLAG_IN_PLACE);
  switch (it->kind) {
    case TRANSPOSE: transpose(a, y); break;
    case SAME_SHAPE: OK(tc_define_reshape(graph, 2, both_dims, items[0].id, reshape(DIMS(-1), a, inner()), y, 0)); break;
    case REPEATED_ROW: OK(tc_define_expand(graph, 2, both_dims, items[0].id, slice(0, row, next_row, a, inner()), y, 0)); break;
    case NEGATE: negate(a, y); break;
    case ADD: add(a, b, y); break;
    case MINIMUM: OK(tc_define_binary(graph, tc_binary_op_minimum, a, b, y, 0)); break;
    case WHERE_LESS: {
      uint32_t is_less = node(OPERATOR(binary, .op = tc_binary_op_less), IDS(a, b), value(tc_datatype_bool, 0));
      node(OPERATOR(where), IDS(is_less, b, a), y);
      break;
    }
    case JOIN: node(OPERATOR(concatenate, ALONG(0)), IDS(slice(0, row, INT64_MAX, a, inner()), slice(0, 0, row, b, inner())), y); break;
    case PUT_ROW: node(OPERATOR(index_put, ALONG(0)), IDS(a, slice(0, 0, 1, b, inner()), row_index), y); break;
    default: OK(tc_define_custom(graph, &custom, IDS(a, b), 1, &y, flags));
  }
}

static float expected_at(const item* it, int side, int position, int i, int j) {
  const float *a = items[it->a].expected, *b = items[it->b].expected;
  int at = i * side + j;
  switch (it->kind) {
    case TRANSPOSE: return a[j * side + i];
    case SAME_SHAPE: return a[at];
    case REPEATED_ROW: return a[position * side + j];
    case NEGATE: return -a[at];
    case ADD: return a[at] + b[at];
    case MINIMUM: return a[at] < b[at] ? a[at] : b[at];
    case WHERE_LESS: return a[at] < b[at] ? b[at] : a[at];
    case JOIN: return i + position < side ? a[at + position * side] : b[at + (position - side) * side];
    case PUT_ROW: return i == position ? b[j] : a[at];
    default: return a[at] - b[at];
  }
}

// Mostly a recent item that has not been overwritten, so that most graphs can be ordered.
static int pick(void) {
  int index = below(2) ? num_items - 1 : below(num_items);
  return items[items[index].shown].is_overwritten && below(4) ? pick() : index;
}

static void append(kind kind) {
  item* it = &items[num_items];
  it->kind = kind, it->old = -1, it->is_overwritten = false, it->a = it->b = 0;
  it->is_external = kind == INPUT || below(3) == 0;
  if (kind != INPUT) it->a = pick(), it->b = kind <= NEGATE ? it->a : pick();
  it->shown = kind <= REPEATED_ROW && !it->is_external ? items[it->a].shown : num_items;
  it->id = kind == INPUT ? input() : it->is_external ? output() : inner();
  if (kind != INPUT && it->is_external) {
    item* old = &items[below(2) ? items[it->a].shown : below(num_items)];
    if ((old->kind == INPUT || old->old >= 0) && !old->is_overwritten) {
      it->old = (int)(old - items), old->is_overwritten = true;
      OK(tc_define_state(graph, old->id, it->id, 0));
    }
  }
  if (kind != INPUT) define_nodes(it);
  num_items++;
}

// False if some item must come before itself.
static bool can_be_ordered(void) {
  uint64_t earlier[MAX_ITEMS] = {0};
  for (item* it = items; it < items + num_items; it++) it->is_needed = it->is_external;
  for (int index = num_items - 1; index >= NUM_INPUTS; index--) {
    const item* it = &items[index];
    if (!it->is_needed) continue;
    items[it->a].is_needed = items[it->b].is_needed = true;
    earlier[index] |= UINT64_C(1) << it->a | UINT64_C(1) << it->b;
    for (int writer = NUM_INPUTS; writer < num_items; writer++) {
      int old = items[writer].old;
      if (writer != index && (old == index || old == items[it->a].shown || old == items[it->b].shown)) earlier[writer] |= UINT64_C(1) << index;
    }
  }
  for (int via = 0; via < num_items; via++) {
    for (int index = 0; index < num_items; index++) earlier[index] |= earlier[index] >> via & 1 ? earlier[via] : 0;
  }
  for (int index = 0; index < num_items; index++) {
    if (earlier[index] >> index & 1) return false;
  }
  return true;
}

// Each buffer is a column of tiles in one block: by rows, by columns, or else contiguous in a block of its own.
static tc_external_value new_binding(item* it) {
  static float shared[MAX_SIDE][MAX_ITEMS][MAX_SIDE], own[MAX_ITEMS][MAX_SIDE * MAX_SIDE];
  int form = below(4), index = (int)(it - items);
  it->strides[0] = form == 0 ? MAX_ITEMS * MAX_SIDE : form == 1;
  it->strides[1] = form == 1 ? MAX_ITEMS * MAX_SIDE : 1;
  it->data = form < 2 ? shared[0][index] : own[index];
  if (form >= 2) return (tc_external_value){it->id, it->data, sizeof *own, NULL};
  return (tc_external_value){it->id, it->data, sizeof shared - (size_t)index * sizeof **shared, it->strides};
}

static float* bound_element(const item* it, int side, int at) {
  while (it->old >= 0) it = &items[it->old];
  return it->data + at / side * (it->strides[0] ? it->strides[0] : side) + at % side * it->strides[1];
}

static void run_once(tc_runtime_t runtime, bool is_first) {
  static int32_t position[1];
  const int side = below(4) ? 1 + below(5) : MAX_SIDE - below(8);
  position[0] = below(side);
  OK(tc_set_integer(runtime, row, position[0]));
  for (int index = 0; index < NUM_INPUTS; index++) SET_SHAPE(runtime, items[index].id, side, side);
  if (below(8) == 0) OK(tc_set_node_hook(runtime, NULL, below(2) ? TC_FLAG_NO_FUSION : 0));
  replan(runtime);
  if (is_first) OK(SETUP(runtime, BIND(row_index, position)));
  for (item* it = items; it < items + num_items; it++) {
    if (it->is_external && it->old < 0 && (is_first || below(6) == 0)) OK(SETUP(runtime, new_binding(it)));
  }
  // A refused reshape or setup leaves no trace.
  if (below(4) == 0) REFUSED(SETUP(runtime, {items[0].id, position, sizeof position, LIST(1, 1)}, {99999, NULL, 0, NULL}), "99999");
  if (below(4) == 0 && side > 1) REFUSED(SETUP(runtime, {items[0].id, position, sizeof position, LIST(1, side)}), "needs");
  for (int at = 0; at < NUM_INPUTS * side * side; at++) {
    item* it = &items[at % NUM_INPUTS];
    *bound_element(it, side, at / NUM_INPUTS) = it->expected[at / NUM_INPUTS] = (float)(1 + below(1000));
  }
  // The second invoke starts from the state that the first has left.
  for (int turn = 0; turn < 2; turn++) {
    OK(tc_invoke_runtime(runtime, NULL));
    for (item* it = items + NUM_INPUTS; it < items + num_items; it++) {
      for (int at = 0; at < side * side; at++) it->expected[at] = expected_at(it, side, position[0], at / side, at % side);
    }
    int num_wrong = 0;
    for (item* it = items; it < items + num_items; it++) {
      for (int at = 0; it->is_external && !it->is_overwritten && at < side * side; at++) num_wrong += *bound_element(it, side, at) != it->expected[at];
    }
    CHECK(num_wrong == 0);
    for (item* it = items + num_items - 1; it >= items; it--) {
      if (it->old >= 0) memcpy(items[it->old].expected, it->expected, sizeof it->expected);
    }
  }
}

TEST(random_graphs_with_state_agree_with_their_nodes_one_by_one) {
  const char* count = getenv("GRAPHS");
  int num_run = 0, num_refused = 0;
  for (int seed = 1; seed <= (count ? atoi(count) : 600) && num_failed_checks == 0; seed++) {
    random_state = (uint64_t)seed, num_items = 0;
    begin_graph();
    row = integer(0), next_row = dim(tc_binary_op_add, row, 1, TC_NO_VALUE);
    row_index = value(tc_datatype_int32, TC_FLAG_EXTERNAL_INPUT);
    for (int index = 0; index < NUM_INPUTS; index++) append(INPUT);
    // The first input is always read, so that a short buffer for it is always refused.
    items[num_items] = (item){.kind = NEGATE, .is_external = true, .shown = num_items, .id = state_of(items[0].id)};
    items[0].is_overwritten = true;
    define_nodes(&items[num_items++]);
    for (int left = 1 + below(MAX_ITEMS - num_items); left > 0; left--) append(below(3) ? (kind)below(NUM_KINDS) : ADD);
    tc_runtime_t runtime = NULL;
    if (can_be_ordered()) {
      OK(tc_create_runtime(graph, NULL, &runtime));
      SET_SHAPE(runtime, row_index, 1);
      for (int run = 0; run < NUM_RUNS && num_failed_checks == 0; run++) run_once(runtime, run == 0);
      num_run++;
    } else {
      REFUSED(tc_create_runtime(graph, NULL, &runtime), "must come first");
      num_refused++;
    }
    OK(tc_delete_runtime(runtime));
    OK(tc_delete_subgraph(graph));
    if (num_failed_checks > 0) printf("in graph %d\n", seed);
  }
  CHECK(num_run > 100 && num_refused > 20);
}
