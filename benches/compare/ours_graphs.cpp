// tensorcore's graphs.
#include "ours.hpp"

namespace ours {
namespace {

struct Graph {
  std::shared_ptr<tc_runtime> runtime;
  std::vector<tc_external_value> bindings;  // the inputs, then the output

  void reshape(const Dims& dims) const {
    for (size_t i = 0; i + 1 < bindings.size(); i++) {
      check(tc_reshape_external_value(runtime.get(), bindings[i].id, dims.size(), dims.data()));
    }
    tc_status status = tc_reshape_runtime(runtime.get());
    bool needs_setup = status == tc_status_reallocation_required;
    check(needs_setup ? tc_setup_runtime(runtime.get(), bindings.size(), bindings.data()) : status);
  }
};

Graph graph_of(const Chain& work) {
  tc_subgraph_t subgraph;
  check(tc_create_subgraph(0, &subgraph));
  std::shared_ptr<tc_subgraph> owner(subgraph, tc_delete_subgraph);
  auto define_value = [&](uint32_t flags) {
    uint32_t id;
    check(tc_define_value(subgraph, work.output.datatype, flags, &id));
    return id;
  };
  std::vector<tc_external_value> bindings;
  for (const Array& input : work.inputs) {
    bindings.push_back({define_value(TC_FLAG_EXTERNAL_INPUT), input.data, input.size, nullptr});
  }
  uint32_t previous = bindings[0].id;
  for (const Link& link : work.links) {
    uint32_t next = define_value(&link == &work.links.back() ? TC_FLAG_EXTERNAL_OUTPUT : 0);
    check(link.kind == Kind::unary
              ? tc_define_unary(subgraph, tc_unary_op(link.op), 0, nullptr, previous, next, 0)
              : tc_define_binary(subgraph, tc_binary_op(link.op), previous, bindings[link.input].id, next, 0));
    previous = next;
  }
  bindings.push_back({previous, work.output.data, work.output.size, nullptr});
  tc_runtime_t runtime;
  check(tc_create_runtime(subgraph, nullptr, &runtime));
  return {{runtime, tc_delete_runtime}, bindings};
}

}  // namespace

Loop chain(const Chain& work) {
  Graph graph = graph_of(work);
  graph.reshape(work.output.dims);
  return repeat([graph, shapes = work.shapes, pool = current_pool, turn = 0u]() mutable {
    if (!shapes.empty()) graph.reshape(shapes[turn++ % shapes.size()]);
    check(tc_invoke_runtime(graph.runtime.get(), pool.get()));
  });
}

}  // namespace ours
