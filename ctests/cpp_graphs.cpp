// tensorcore.hpp: typed bindings, state, dims and hooks.
#include <stdexcept>

#include "check.hpp"

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

template <class Buffer>
constexpr bool can_be_bound = std::is_constructible_v<Binding, uint32_t, Buffer>;
static_assert(can_be_bound<Floats&> && can_be_bound<const Floats&> && can_be_bound<float (&)[3]>);
static_assert(can_be_bound<Span<float>> && can_be_bound<const Span<const float>&>);
static_assert(!can_be_bound<Floats> && !can_be_bound<const Floats>, "a temporary dies before the run");
static_assert(!std::is_constructible_v<Binding, uint32_t, const Floats, Shape>);

// y = convert(x).
struct Conversion {
  Conversion(tc_datatype datatype, const Shape& shape)
      : x(subgraph.define_value(datatype, TC_FLAG_EXTERNAL_INPUT).value()),
        y(subgraph.define_value(datatype, TC_FLAG_EXTERNAL_OUTPUT).value()) {
    subgraph.define_unary(tc_unary_op_convert, {}, x, y).check();
    runtime = Runtime::create(subgraph).value();
    runtime.reshape_external_value(x, shape).check();
    runtime.reshape().check();
  }

  Subgraph subgraph = Subgraph::create().value();
  uint32_t x, y;
  Runtime runtime;
};

TEST(a_buffer_of_another_datatype_is_refused_and_nothing_is_bound) {
  const Conversion graph(tc_datatype_int32, {3});
  const Ints input{7, 8, 9};
  std::vector<int64_t> wide{7, 8, 9};
  Ints output(3), other(3);
  Floats floats(3);
  CHECK(graph.runtime.bind({{graph.x, input}, {graph.y, output}}).ok());
  FAILURE(invalid_parameter, "value 0 must hold int32, not int64",
          graph.runtime.bind({{graph.y, other}, {graph.x, wide}}));
  FAILURE(invalid_parameter, "value 1 must hold int32, not fp32", graph.runtime.bind({{graph.y, floats}}));
  FAILURE(invalid_parameter, "must hold int32, not uint32",
          graph.runtime.bind({{graph.y, other.data(), 12, tc_datatype_uint32}}));
  FAILURE(invalid_parameter, "77", graph.runtime.bind({{77, other}}));
  CHECK(graph.runtime.invoke().ok() && output == input && other == Ints(3));
}

TEST(setup_checks_what_external_value_makes) {
  const Conversion graph(tc_datatype_fp32, {2});
  const Floats input{1, 2};
  Floats output(2);
  std::vector<double> wide{1, 2};
  FAILURE(invalid_parameter, "must hold fp32, not fp64", graph.runtime.setup({external_value(graph.x, wide)}));
  FAILURE(invalid_parameter, "cannot be const",
          graph.runtime.setup({external_value(graph.x, input), external_value(graph.y, input)}));
  const std::vector kept{external_value(graph.x, wide), external_value(graph.y, output)};
  FAILURE(invalid_parameter, "must hold fp32, not fp64", graph.runtime.setup(kept));

  // Bytes suit any value, and so does C's struct.
  std::vector<std::byte> bytes(8);
  const tc_external_value raw = external_value(graph.x, input);
  CHECK(graph.runtime.setup({external_value(graph.y, bytes)}).ok() && graph.runtime.setup({}).ok());
  CHECK(graph.runtime.setup({raw, external_value(graph.y, output)}).ok());
  CHECK(graph.runtime.setup({{graph.y, output.data(), 8, nullptr}}).ok());
  CHECK(graph.runtime.invoke().ok() && output == input);
}

TEST(const_elements_cannot_be_an_output) {
  const Conversion graph(tc_datatype_fp32, {2});
  const Floats constant(2);
  Floats input{1, 2}, output(2);
  const char* message = "value 1 is an output, so its buffer cannot be const";
  FAILURE(invalid_parameter, message, graph.runtime.bind({{graph.y, constant}}));
  FAILURE(invalid_parameter, message, graph.runtime.bind({{graph.y, Span<const float>(output)}}));
  FAILURE(invalid_parameter, message, graph.runtime.bind({{graph.y, constant.data(), 8, tc_datatype_fp32}}));
  // As with a pointer, a const Span does not make its elements const.
  const Span<float> span(output);
  CHECK(graph.runtime.bind({{graph.x, input}, {graph.y, span}}).ok() && graph.runtime.invoke().ok() && output == input);
}

TEST(strides_are_kept_and_counted) {
  const Conversion graph(tc_datatype_fp32, {2, 3});
  const Floats input{1, 2, 3, 4, 5, 6};
  Floats output(6);
  FAILURE(invalid_parameter, "1 strides do not suit the 2 dims of value 0",
          graph.runtime.bind({{graph.x, input, {1}}}));
  FAILURE(invalid_parameter, "0 strides", graph.runtime.bind({{graph.x, input, {}}}));
  const std::vector<Binding> bindings{{graph.x, input, {1, 2}}, {graph.y, output}};
  CHECK(graph.runtime.bind(bindings).ok() && graph.runtime.invoke().ok() && output == Floats{1, 3, 5, 2, 4, 6});
}

TEST(a_quantized_value_is_bound_as_bytes_and_params) {
  const Subgraph graph = Subgraph::create().value();
  const uint32_t x = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT).value();
  const uint32_t y = graph.define_quantized_value(tc_datatype_qduint8, 1, TC_FLAG_EXTERNAL_OUTPUT).value();
  graph.define_unary(tc_unary_op_convert, {}, x, y).check();
  const Runtime runtime = Runtime::create(graph).value();
  runtime.reshape_external_value(x, {1, 2}).check();
  runtime.reshape().check();

  const Floats input{0, 510};
  std::vector<uint8_t> bytes(2);
  std::vector<tc_quantization_params> params(16);
  FAILURE(invalid_parameter, "must hold qduint8, not quantization params", runtime.bind({{y, params}}));
  FAILURE(invalid_parameter, "must hold quantization params, not uint8", runtime.bind({{y | TC_ID_PARAMS, bytes}}));
  FAILURE(invalid_parameter, "cannot be const", runtime.bind({{y | TC_ID_PARAMS, std::as_const(params)}}));
  CHECK(runtime.bind({{x, input}, {y, bytes}, {y | TC_ID_PARAMS, params}}).ok() && runtime.invoke().ok());
  CHECK(bytes[1] == 255 && params[0].scale == 2);
}

TEST(any_number_of_buffers_can_be_bound_at_once) {
  const Subgraph graph = Subgraph::create().value();
  const uint32_t x = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT).value();
  const float one[] = {1};
  Floats outputs(100);
  std::vector<Binding> bindings{{x, one}};
  for (size_t index = 0; index < outputs.size(); index++) {
    const uint32_t y = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
    graph.define_binary_scalar(tc_binary_op_add, x, index, y).check();
    bindings.push_back({y, Span(&outputs[index], 1)});
  }
  const Runtime runtime = Runtime::create(graph).value();
  runtime.reshape_external_value(x, {1}).check();
  runtime.reshape().check();
  CHECK(runtime.bind(bindings).ok() && runtime.invoke().ok() && outputs[0] == 1 && outputs[99] == 100);
}

// total += sum(2 * x[0 : count + 1] + 1).
struct Accumulator {
  Accumulator() {
    const uint32_t first = value(), doubled = value(), odd = value(), sum = value();
    const uint32_t updated = value(TC_FLAG_EXTERNAL_OUTPUT);
    const int64_t end = subgraph.define_dim(tc_binary_op_add, count, 1).value();
    subgraph.define_slice(0, 0, end, 1, x, x, first).check();
    subgraph.define_binary_scalar(tc_binary_op_multiply, first, 2, doubled).check();
    subgraph.define_binary_scalar(tc_binary_op_add, doubled, 1, odd).check();
    subgraph.define_operator(Operator::reduce(tc_reduce_op_sum), {odd}, {sum}).check();
    subgraph.define_binary(tc_binary_op_add, total, sum, updated).check();
    subgraph.set_node_name(updated, "update").check();
    subgraph.define_state(total, updated).check();
    runtime = Runtime::create(subgraph).value();
    runtime.reshape_external_value(x, {1000}).check();
    runtime.reshape_external_value(total, {1}).check();
  }
  uint32_t value(uint32_t flags = 0) const { return subgraph.define_value(tc_datatype_fp32, flags).value(); }
  Status run() {
    Status status = runtime.reshape();
    if (status.ok()) status = runtime.bind({{x, ones}, {total, state}});
    return status.ok() ? runtime.invoke() : status;
  }

  Subgraph subgraph = Subgraph::create().value();
  uint32_t x = value(TC_FLAG_EXTERNAL_INPUT), total = value(TC_FLAG_EXTERNAL_INPUT);
  int64_t count = subgraph.define_integer(1).value();
  Runtime runtime;
  const Floats ones = Floats(1000, 1);
  float state[1] = {};
};

TEST(state_follows_an_integer_and_a_reset_trims_the_plan) {
  Accumulator graph;
  const Runtime& runtime = graph.runtime;
  CHECK(graph.run().ok() && graph.state[0] == 6);
  const size_t small = runtime.workspace_size().value();
  CHECK(runtime.set_integer(graph.count, 999).ok() && graph.run().ok() && graph.state[0] == 3006);
  CHECK(runtime.set_integer(graph.count, 1000).ok());
  FAILURE(invalid_parameter, "1001", graph.run());
  CHECK(runtime.set_integer(graph.count, 1).ok() && graph.run().ok() && runtime.workspace_size().value() > small);
  CHECK(runtime.reset_plan().ok() && graph.run().ok() && runtime.workspace_size().value() == small);
  CHECK(graph.state[0] == 3018);
  CHECK(runtime.value_info(graph.total).value().datatype == tc_datatype_fp32);
  FAILURE(invalid_parameter, "value 1 is state, so its buffer cannot be const",
          runtime.bind({{graph.total, std::as_const(graph.state)}}));
}

TEST(a_hook_reads_inputs_before_a_node_and_outputs_after_it) {
  Accumulator graph;
  Floats seen;
  const auto before = [&](const NodeEvent& node) {
    FAILURE(invalid_state, "output 0 can be read only after the node", node.strided_output<float>(0));
    FAILURE(invalid_parameter, "no input 9", node.strided_input<float>(9));
    FAILURE(invalid_parameter, "fp32, not int32", node.strided_input<int32_t>(0));
    if (!strcmp(node.name, "update")) seen.push_back(*node.strided_input<float>(0).value().data);
  };
  const auto after = [&](const NodeEvent& node) {
    FAILURE(invalid_state, "input 0 can be read only before the node", node.strided_input<float>(0));
    if (strcmp(node.kind, "slice")) seen.push_back(*node.strided_output<float>(0).value().data);
  };
  CHECK(graph.runtime.set_node_hook(before, after, TC_FLAG_NO_FUSION).ok() && graph.run().ok());
  CHECK(seen == Floats{2, 3, 6, 0, 6});
  CHECK(graph.runtime.remove_node_hook().ok() && graph.run().ok() && seen.size() == 5 && graph.state[0] == 12);
}

TEST(a_hook_that_fails_stops_the_invoke_with_its_message) {
  Accumulator graph;
  const auto stop = [](const NodeEvent&) { return Status(tc_status_unsupported_parameter, "a NaN"); };
  graph.runtime.set_node_hook(nullptr, stop).check();
  FAILURE(unsupported_parameter, "a NaN", graph.run());
#ifdef __cpp_exceptions
  graph.runtime.set_node_hook([](const NodeEvent&) { throw std::runtime_error("thrown"); }, nullptr).check();
  FAILURE(invalid_state, "thrown", graph.run());
#endif
  CHECK(graph.state[0] == 0);
}

TEST(a_hooks_lambdas_live_until_it_is_replaced_or_the_runtime_is_gone) {
  Accumulator graph;
  const auto first = std::make_shared<int>(), second = std::make_shared<int>();
  const auto holding = [](std::shared_ptr<int> count) { return [count](const NodeEvent&) { ++*count; }; };
  graph.runtime.set_node_hook(holding(first), nullptr).check();
  FAILURE(invalid_parameter, "flags", graph.runtime.set_node_hook(holding(second), nullptr, TC_FLAG_KEEP_DIMS));
  CHECK(graph.run().ok() && *first > 0 && first.use_count() == 2 && second.use_count() == 1);
  graph.runtime.set_node_hook(nullptr, holding(second)).check();
  CHECK(first.use_count() == 1 && second.use_count() == 2);
  graph.runtime.reset();
  CHECK(second.use_count() == 1);
}
