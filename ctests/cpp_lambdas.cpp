// tensorcore.hpp: graphs, and lambdas as custom nodes and chunk kernels.
#include <numeric>
#include <stdexcept>

#include "check.hpp"

static_assert(std::is_same_v<decltype(uint32_t{} | TC_ID_PARAMS), uint32_t>, "braces refuse to narrow an id");

// A graph with one fp32 input and one fp32 output.
struct Graph {
  Subgraph subgraph = Subgraph::create().value();
  uint32_t x = subgraph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT).value();
  uint32_t y = subgraph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
  Runtime runtime;

  uint32_t internal() const { return subgraph.define_value(tc_datatype_fp32).value(); }

  Result<std::vector<float>> run(const Shape& shape, const std::vector<float>& input) {
    if (!runtime) runtime = Runtime::create(subgraph).value();
    runtime.reshape_external_value(x, shape).check();
    if (Status status = runtime.reshape(); !status.ok()) return status;
    const Shape output_shape = runtime.value_shape(y).value();
    int64_t count = 0;
    OK(tc_shape_num_elements(&output_shape, &count));
    std::vector<float> output(static_cast<size_t>(count));
    runtime.setup({external_value(x, input), external_value(y, output)}).check();
    if (Status status = runtime.invoke(); !status.ok()) return status;
    return output;
  }
};

static const auto same_shape = [](tc_reshape_call&) {};
static const auto do_nothing = [](const RunCall&) {};

template <class Reshape, class Run>
static Status outcome_of_node(Reshape reshape, Run run) {
  Graph graph;
  graph.subgraph.define_custom("mine", reshape, run, {graph.x}, {graph.y}).check();
  return graph.run({1}, {1}).status();
}

template <class Kernel>
static Status outcome_of_kernel(Kernel kernel) {
  const Tensor tensors[] = {Tensor::create(tc_datatype_fp32, {1 << 20}).value()};
  const Threadpool pool = Threadpool::create(3).value();
  return ForeachPlan::create({tensor_list(tensors)}, 1).value().run(kernel, 64, 0, pool);
}

// The lambda fails in the same way in each of the four places.
template <class Lambda>
static void check_fails_everywhere(Lambda lambda, tc_status code, const char* message) {
  for (const Status& status : {outcome_of_node(lambda, do_nothing), outcome_of_node(same_shape, lambda)}) {
    check_failure_at(__FILE__, __LINE__, status, code, message);
    check_failure_at(__FILE__, __LINE__, status, code, "mine");
  }
  check_failure_at(__FILE__, __LINE__, outcome_of_kernel(lambda), code, message);
  const Threadpool pool = Threadpool::create(3).value();
  check_failure_at(__FILE__, __LINE__, parallel_for(9, lambda, 0, pool), code, message);
}

TEST(every_kind_of_node_can_be_defined) {
  Graph graph;
  const Subgraph& nodes = graph.subgraph;
  const float ten = 10;
  const Tensor bias = Tensor::wrap(Span(&ten, 1), {1}).value();
  std::vector<uint32_t> v(8);
  for (uint32_t& id : v) id = graph.internal();
  nodes.define_reshape({TC_DIM_OF_AXIS, -1}, graph.x, graph.x, v[0]).check();
  nodes.define_permute({1, 0}, v[0], v[1]).check();
  nodes.define_slice(0, 0, INT64_MAX, 2, v[1], v[1], v[2]).check();
  nodes.define_unary(tc_unary_op_clamp, {2, 100}, v[2], v[3]).check();
  nodes.define_expand({TC_DIM_OF_AXIS, 2}, v[2], nodes.define_constant(bias).value(), v[4]).check();
  nodes.define_binary(tc_binary_op_subtract, v[4], v[3], v[5]).check();
  nodes.define_binary_scalar(tc_binary_op_multiply, v[5], 2, v[6]).check();
  nodes.define_full_like(-1, v[6], v[7]).check();
  nodes.define_concatenate(0, {v[6], v[7]}, graph.y).check();
  CHECK(graph.run({2, 3, 1}, {1, 2, 3, 4, 5, 6}).value() == std::vector<float>{16, 12, 14, 8, -1, -1, -1, -1});

  const Storage workspace = Storage::create(0).value();
  graph.runtime.set_workspace(workspace).check();
  graph.runtime.set_slice_bounds(v[2], 1, 2).check();
  CHECK(graph.runtime.reshape().code() == tc_status_reallocation_required);
  CHECK(graph.run({2, 3, 1}, {1, 2, 3, 4, 5, 6}).value() == std::vector<float>{16, 10, -1, -1});
  CHECK(workspace.info().value().size >= graph.runtime.workspace_size().value());
  CHECK(graph.runtime.workspace_size().value() >= graph.runtime.workspace_lower_bound().value());
  CHECK(graph.runtime.workspace_svg().value().find("</svg>") != std::string::npos);

  nodes.set_value_name(v[0], "flat").check();
  nodes.set_node_name(v[1], "turn").check();
  const std::string dot = nodes.dot().value();
  CHECK(dot.find("flat") != dot.npos && dot.find("turn") != dot.npos && strlen(dot.c_str()) == dot.size());
  FAILURE(invalid_parameter, "tc_write_subgraph_dot", Subgraph().dot());
}

TEST(a_node_reshapes_and_runs_on_strided_inputs) {
  Graph graph;
  const uint32_t transposed = graph.internal();
  graph.subgraph.define_permute({1, 0}, graph.x, transposed).check();
  const auto reshape = [](tc_reshape_call& call) {
    const int64_t last = -1;
    call.scratch_size = 100;
    return tc_shape_reduce(&call.inputs[0], 1, &last, false, &call.outputs[0]);
  };
  const auto sum_rows = [](const RunCall& call) {
    CHECK(call.scratch && call.scratch_size == 100);
    FAILURE(invalid_parameter, "not contiguous", call.input<float>(0));
    FAILURE(invalid_parameter, "no input 1 among 1", call.input<float>(1));
    FAILURE(invalid_parameter, "no output 1 among 1", call.output<float>(1));
    FAILURE(invalid_parameter, "fp32, not fp64", call.output<double>(0));
    const Strided<const float> input = call.strided_input<float>(0).value();
    int64_t row = 0;
    for (float& sum : call.output<float>(0).value()) {
      sum = *input.at({row, 0}).value() + *input.at({row, 1}).value();
      row++;
    }
  };
  graph.subgraph.define_custom("sum", reshape, sum_rows, {transposed}, {graph.y}, TC_FLAG_STRIDED_INPUTS).check();
  CHECK(graph.run({2, 3}, {1, 2, 3, 4, 5, 6}).value() == std::vector<float>{5, 7, 9});
}

TEST(a_node_reads_quantized_values_as_bytes) {
  Graph graph;
  const uint32_t bytes = graph.subgraph.define_quantized_value(tc_datatype_qdint8, 1).value();
  graph.subgraph.define_unary(tc_unary_op_convert, {}, graph.x, bytes).check();
  const auto widen = [](const RunCall& call) {
    FAILURE(invalid_parameter, "qdint8, not uint8", call.input<uint8_t>(0));
    const Span<const int8_t> input = call.input<int8_t>(0).value();
    std::copy(input.begin(), input.end(), call.output<float>(0).value().begin());
  };
  graph.subgraph.define_custom("widen", nullptr, widen, {bytes}, {graph.y}).check();
  CHECK(graph.run({2}, {0, 255}).value() == std::vector<float>{-128, 127});
}

TEST(a_nodes_captures_live_until_the_last_runtime_is_gone) {
  const auto witness = std::make_shared<int>();
  const auto counter = [&] {
    return [witness, runs = std::make_unique<float>(0.0f)](const RunCall& call) mutable {
      call.output<float>(0).value()[0] = ++*runs;
    };
  };
  Graph graph;
  FAILURE(invalid_parameter, "99", graph.subgraph.define_custom(nullptr, same_shape, counter(), {99}, {graph.y}));
  CHECK(witness.use_count() == 1);
  graph.subgraph.define_custom(nullptr, same_shape, counter(), {graph.x}, {graph.y}).check();
  CHECK(graph.run({1}, {0}).value()[0] == 1);
  graph.subgraph.reset();
  CHECK(graph.run({1}, {0}).value()[0] == 2 && witness.use_count() == 2);
  graph.runtime.reset();
  CHECK(witness.use_count() == 1);
}

TEST(a_kernel_sees_every_element_once) {
  std::vector<float> values(1000), sums(1000, 1);
  std::iota(values.begin(), values.end(), 0.0f);
  const Tensor inputs[] = {Tensor::wrap(Span(values), {1000}).value()}, missing[1];
  const Tensor outputs[] = {Tensor::wrap(Span(sums), {1000}).value()};
  const ForeachPlan plan =
      ForeachPlan::create({tensor_list(inputs), tensor_list(outputs), tensor_list(missing)}, 0b10).value();
  const auto add = [](const Chunk& chunk) {
    CHECK(chunk.num_elements <= 300 && chunk.list<const float>(2).value().empty());
    FAILURE(invalid_parameter, "no list 3 among 3", chunk.list<float>(3));
    FAILURE(invalid_parameter, "fp32, not int32", chunk.list<int32_t>(0));
    const Span<const float> input = chunk.list<const float>(0).value();
    const Span<float> output = chunk.list<float>(1).value();
    for (size_t i = 0; i < input.size(); i++) output[i] += input[i];
  };
  plan.run(add, 300).check();
  for (float& value : values) value += 1;
  CHECK(sums == values);
  FAILURE(invalid_parameter, "tc_foreach_plan_run", ForeachPlan().run(add));
}

TEST(tasks_run_once_each_until_one_fails) {
  const Threadpool pool = Threadpool::create(3).value();
  std::vector<int> visits(5);
  parallel_for(5, [&](size_t index) { visits[index]++; }, 0, pool).check();
  const auto stop_at_two = [&](size_t index) {
    visits[index]++;
    return index == 2 ? tc_status_reallocation_required : tc_status_success;
  };
  FAILURE(invalid_state, "", parallel_for(5, stop_at_two));
  CHECK(visits == std::vector<int>{2, 2, 2, 1, 1} && pool.num_threads().value() == 3);
}

TEST(a_returned_failure_reaches_the_caller) {
  check_fails_everywhere([](auto&) { return Status(tc_status_unsupported_parameter, "100% %s"); },
                         tc_status_unsupported_parameter, "100% %s");
  check_fails_everywhere([](auto&) { return Tensor().resize({1}); }, tc_status_invalid_parameter, "tc_resize");
  check_fails_everywhere([](auto&) { return tc_status_out_of_memory; }, tc_status_out_of_memory, "");
}

#ifdef __cpp_exceptions
TEST(an_exception_stops_at_the_library_and_reaches_the_caller_as_a_failure) {
  check_fails_everywhere([](auto&) { throw std::runtime_error("no luck"); }, tc_status_invalid_state, "no luck");
  check_fails_everywhere([](auto&) { throw std::bad_alloc(); }, tc_status_out_of_memory, "bad_alloc");
  check_fails_everywhere([](auto&) { throw 7; }, tc_status_invalid_state, "not a std::exception");
  check_fails_everywhere([](auto&) { Tensor().resize({1}).check(); }, tc_status_invalid_parameter, "tc_resize");
  check_fails_everywhere([](auto&) { throw Error(Status()); }, tc_status_invalid_state, "success");
  check_fails_everywhere([](auto&) { throw std::length_error(std::string(100000, 'x')); }, tc_status_invalid_state,
                         "xxx");
}

TEST(a_runtime_works_after_its_node_threw) {
  Graph graph;
  const auto root = [](const RunCall& call) {
    const float value = call.input<float>(0).value()[0];
    if (value < 0) throw std::domain_error("negative");
    call.output<float>(0).value()[0] = std::sqrt(value);
  };
  graph.subgraph.define_custom("root", same_shape, root, {graph.x}, {graph.y}).check();
  FAILURE(invalid_state, "negative", graph.run({1}, {-9}));
  CHECK(graph.run({1}, {9}).value()[0] == 3);
}
#endif
