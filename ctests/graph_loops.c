// Nodes keep their loops between invokes, and short rows share a tile.
#include "choices.h"
#include "graphs.h"

enum { ROOM = 1 << 16 };
static float memory[2][ROOM], results[2][ROOM];

// y = ending(a * b + b), where the product may be fp16.
static tc_runtime_t chain(tc_datatype product, tc_unary_op ending, uint32_t flags) {
  begin_graph();
  uint32_t a = input(), b = input(), y = output(), p = value(product, 0);
  OK(tc_define_binary(graph, tc_binary_op_multiply, a, b, p, 0));
  unary(ending, add(p, b, inner()), y);
  tc_runtime_t runtime = end_graph();
  OK(tc_set_node_hook(runtime, NULL, flags));
  return runtime;
}

TEST(a_chain_gives_its_nodes_bits_as_shapes_strides_and_addresses_change) {
  const int64_t lengths[] = {1, 2, 17, 40, 64, 96, 200, 513, 1100};
  for (size_t at = 0; at < 2 * ROOM; at++) memory[at % 2][at / 2] = at % 1009 ? (float)(below(2001) - 1000) / 64 : __builtin_nanf("");
  for (int form = 0; form < 4; form++) {
    const tc_datatype product = form % 2 ? tc_datatype_fp16 : tc_datatype_fp32;
    const tc_unary_op ending = form / 2 ? tc_unary_op_gelu : tc_unary_op_relu;
    const tc_runtime_t kept = chain(product, ending, 0);
    int64_t rows = 1, len = 1, dims[3][2], strides[3][2];
    for (int round = 0; round < 300; round++) {
      if (round % 8 == 0) rows = 1 + below(26), len = lengths[below(LENGTH(lengths))];
      // Most rounds change one operand, and some only the addresses.
      for (int id = 0, changed = below(4); id < 3; id++) {
        if (round % 8 && id != changed) continue;
        dims[id][0] = id == 1 && !below(3) ? 1 : rows, dims[id][1] = id == 1 && !below(3) ? 1 : len;
        const int64_t step = id < 2 && !below(4) ? 0 : below(4) ? 1 : 2;
        strides[id][1] = step, strides[id][0] = dims[id][1] * step + below(2) * below(9);
      }
      const tc_runtime_t runtimes[] = {kept, chain(product, ending, TC_FLAG_NO_FUSION)};
      const size_t offset = below(16), size = (ROOM - 16) * sizeof(float);
      memset(results, 0, sizeof results);
      for (int way = 0; way < 2; way++) {
        for (uint32_t id = 0; id < 2; id++) OK(tc_reshape_external_value(runtimes[way], id, 2, dims[id]));
        const tc_status status = tc_reshape_runtime(runtimes[way]);
        CHECK(status == tc_status_success || status == tc_status_reallocation_required);
        OK(SETUP(runtimes[way], {0, memory[0] + offset, size, strides[0]}, {1, memory[1], size, strides[1]},
                 {2, results[way] + offset, size, strides[2]}));
        OK(tc_invoke_runtime(runtimes[way], NULL));
      }
      CHECK(!memcmp(results[0], results[1], sizeof *results));
      OK(tc_delete_runtime(runtimes[1]));
    }
    OK(tc_delete_runtime(kept));
  }
}

TEST(a_graph_may_have_more_loops_than_are_kept) {
  enum { NUM_NODES = 5000 };
  begin_graph();
  uint32_t x = input(), row = input(), column = input(), last = x;
  for (int node = 0; node < NUM_NODES; node++) last = add(stored(last, inner()), node % 2 ? row : column, inner());
  uint32_t y = transpose(last, output());
  tc_runtime_t runtime = end_graph();
  float zeros[4] = {0}, ones[] = {1, 2}, tens[] = {10, 20}, sums[4];
  SET_SHAPE(runtime, x, 2, 2);
  SET_SHAPE(runtime, row, 2);
  SET_SHAPE(runtime, column, 2, 1);
  RUN(runtime, BIND(x, zeros), BIND(row, ones), BIND(column, tens), BIND(y, sums));
  OK(tc_invoke_runtime(runtime, NULL));
  CHECK(HOLDS(sums, 27500, 52500, 30000, 55000));
  OK(tc_delete_runtime(runtime));
}
