// tensorcore's graphs.
#include "ours.hpp"

// So that a release without it can be timed on the other rows.
#pragma weak tc_set_node_hook

namespace ours {
namespace {

struct Graph {
  std::shared_ptr<tc_runtime> runtime;
  std::shared_ptr<const Chain> work;        // owns the strides
  std::vector<tc_external_value> bindings;  // the inputs, then the output

  // Gives every input that shape, or else its own.
  void reshape(const Dims* shape) const {
    for (size_t i = 0; i + 1 < bindings.size(); i++) {
      const Dims& dims = shape ? *shape : work->inputs[i].dims;
      check(tc_reshape_external_value(runtime.get(), bindings[i].id, dims.size(), dims.data()));
    }
    tc_status status = tc_reshape_runtime(runtime.get());
    bool needs_setup = status == tc_status_reallocation_required;
    check(needs_setup ? tc_setup_runtime(runtime.get(), bindings.size(), bindings.data()) : status);
  }
};

tc_external_value binding(uint32_t id, const Array& array) {
  return {id, array.data, array.size, array.strides == contiguous_strides(array.dims) ? nullptr : array.strides.data()};
}

Graph graph_of(const Chain& source) {
  auto copy = std::make_shared<const Chain>(source);
  const Chain& work = *copy;
  tc_subgraph_t subgraph;
  check(tc_create_subgraph(0, &subgraph));
  std::shared_ptr<tc_subgraph> owner(subgraph, tc_delete_subgraph);
  auto define_value = [&](uint32_t flags) {
    uint32_t id;
    check(tc_define_value(subgraph, work.output.datatype, flags, &id));
    return id;
  };
  std::vector<tc_external_value> bindings;
  for (const Array& input : work.inputs) bindings.push_back(binding(define_value(TC_FLAG_EXTERNAL_INPUT), input));
  uint32_t previous = bindings[0].id;
  for (const Link& link : work.links) {
    uint32_t next = define_value(&link == &work.links.back() ? TC_FLAG_EXTERNAL_OUTPUT : 0);
    check(link.kind == Kind::unary
              ? tc_define_unary(subgraph, tc_unary_op(link.op), 0, nullptr, previous, next, 0)
              : tc_define_binary(subgraph, tc_binary_op(link.op), previous, bindings[link.input].id, next, 0));
    previous = next;
  }
  bindings.push_back(binding(previous, work.output));
  tc_runtime_t runtime;
  check(tc_create_runtime(subgraph, nullptr, &runtime));
  return {{runtime, tc_delete_runtime}, copy, bindings};
}

Loop invoke(const Graph& graph) {
  graph.reshape(nullptr);
  return repeat([graph, pool = current_pool, turn = 0u]() mutable {
    const std::vector<Dims>& shapes = graph.work->shapes;
    if (!shapes.empty()) graph.reshape(&shapes[turn++ % shapes.size()]);
    check(tc_invoke_runtime(graph.runtime.get(), pool.get()));
  });
}

}  // namespace

Loop chain(const Chain& work) { return invoke(graph_of(work)); }

Loop unfused_chain(const Chain& work) {
  if (!tc_set_node_hook) return {};
  Graph graph = graph_of(work);
  check(tc_set_node_hook(graph.runtime.get(), nullptr, TC_FLAG_NO_FUSION));
  return invoke(graph);
}

}  // namespace ours
