// Attention through tensorcore.hpp. Every score is 0 unless a test says otherwise, so a result is a plain mean.
#include <cmath>

#include "check.hpp"

using Floats = std::vector<float>;

static const Floats zeros(3), values{1, 2, 6};

static ConstArray head(const Floats& tokens) { return {tokens, {1, static_cast<int64_t>(tokens.size()), 1}}; }

static AttentionArrays three_tokens() { return {head(zeros), head(zeros), head(values)}; }

static bool gives(const Operator& op, Span<const ConstArray> inputs, const Floats& expected) {
  Floats actual(expected.size());
  if (!op.run(inputs, {{actual, op.infer(inputs).value().shape}}).ok()) return false;
  return std::equal(actual.begin(), actual.end(), expected.begin(),
                    [](float a, float b) { return std::fabs(a - b) < 1e-6; });
}

TEST(the_maker_passes_on_its_params_and_flags) {
  CHECK(gives(Operator::attention(), three_tokens(), {3, 3, 3}));
  CHECK(gives(Operator::attention({}, TC_FLAG_CAUSAL), three_tokens(), {1, 1.5, 3}));
  CHECK(gives(Operator::attention({1, 0, 2}, TC_FLAG_CAUSAL), three_tokens(), {1, 1.5, 4}));
  const Floats one{1}, steps{0, 1};
  CHECK(gives(Operator::attention({std::log(3.0)}), {head(one), head(steps), head(steps)}, {0.75}));
  CHECK(gives(Operator::attention({1000, std::log(3.0)}), {head(one), head(steps), head(steps)}, {0.75}));
  Floats y(3);
  FAILURE(invalid_parameter, "window", Operator::attention({1, 0, -1}).run(three_tokens(), {{y, {1, 3, 1}}}));
}

TEST(each_name_sets_its_input) {
  const Operator op = Operator::attention();
  const bool seen[] = {true, false, true};
  const int32_t two[] = {2}, rows[] = {2, 2, 1, 1};
  CHECK(gives(op, three_tokens().mask(seen), {3.5, 3.5, 3.5}));
  CHECK(gives(op, three_tokens().lengths({two, {}}), {1.5, 1.5, 1.5}));
  CHECK(gives(op, three_tokens().sinks({zeros, {1}}), {2.25, 2.25, 2.25}));
  CHECK(gives(op, three_tokens().slots(rows), {4, 4, 4}));
  // In any order.
  CHECK(gives(op, three_tokens().slots(rows).lengths({two, {}}), {6, 6, 6}));
}

TEST(each_name_of_a_quantized_cache_sets_its_input) {
  const int8_t steps[] = {0, 1};
  const int32_t key_zero_points[] = {0, 2}, value_zero_point[] = {-1};
  const Floats one{1}, key_scale{std::log(3.0f)}, value_scale{8};
  const ConstArray cache(steps, {1, 2, 1, 1});
  AttentionArrays inputs = AttentionArrays(head(one), cache, cache).key_scale(key_scale).value_scale(value_scale);
  CHECK(gives(Operator::attention(), inputs, {6}));
  CHECK(gives(Operator::attention(), inputs.value_zero_point(value_zero_point), {14}));
  CHECK(gives(Operator::attention(), inputs.key_zero_point({key_zero_points, {2, 1, 1}}), {10}));
}

TEST(the_inputs_between_are_absent_on_tensors_and_in_a_graph) {
  Floats nothing(3), x{1, 2, 6}, y(3);
  const Tensor query = Tensor::wrap(nothing, {1, 3, 1}).value(), value = Tensor::wrap(x, {1, 3, 1}).value();
  const Tensor sink = Tensor::wrap(nothing, {1}).value(), output = Tensor::create(tc_datatype_fp32, {0}).value();
  CHECK(Operator::attention().apply(AttentionTensors(query, query, value).sinks(sink), {output}).ok());
  CHECK(holds(output, Floats{2.25, 2.25, 2.25}));

  const Subgraph graph = Subgraph::create().value();
  const auto constant = [&](const Tensor& tensor) { return graph.define_constant(tensor).value(); };
  const AttentionValues inputs =
      AttentionValues(constant(query), constant(query), constant(value)).sinks(constant(sink));
  const uint32_t to = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
  CHECK(graph.define_operator(Operator::attention(), inputs, {to}).ok());
  const Runtime runtime = Runtime::create(graph).value();
  CHECK(runtime.reshape().ok() && runtime.setup({external_value(to, y)}).ok() && runtime.invoke().ok());
  CHECK(y == Floats{2.25, 2.25, 2.25});
}
