// Operators as values, through tensorcore.hpp.
#include <array>

#include "check.hpp"

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

static_assert(std::is_convertible_v<const Floats&, ConstArray> && !std::is_convertible_v<const Floats&, Array>);
static_assert(std::is_convertible_v<Array, ConstArray> && !std::is_convertible_v<ConstArray, Array>);

TEST(a_call_on_the_callers_memory_is_one_line) {
  const Floats x{1, 2, 3, 4, 5, 6};
  const float row[] = {10, 20, 30};
  Floats y(6);
  CHECK(Operator::binary(tc_binary_op_multiply).run({x, x}, {y}).ok() && y == Floats{1, 4, 9, 16, 25, 36});
  CHECK(Operator::add_scaled(2).run({{x, {2, 3}}, row}, {{y, {2, 3}}}).ok() && y == Floats{21, 42, 63, 24, 45, 66});
  CHECK(Operator::unary(tc_unary_op_convert).run({{x, {3, 2}, {1, 3}}}, {{y, {3, 2}}}).ok() && y == Floats{1, 4, 2, 5, 3, 6});
  std::array<bool, 6> mask{};
  CHECK(Operator::binary_scalar(tc_binary_op_less, 3).run({x}, {mask}).ok());
  CHECK(Operator::where().run({mask, x, {row, {}}}, {y}).ok() && y == Floats{1, 2, 10, 10, 10, 10});
}

TEST(an_array_and_an_operator_keep_what_they_were_made_from) {
  Floats x{1, 2, 3, 4}, y(4);
  const Array input(x, {2, 2}, {1, 2}), output(y.data(), 4 * sizeof(float), tc_datatype_fp32, {2, 2});
  const Operator clamp = Operator::unary(tc_unary_op_clamp, {2, 3});
  CHECK(clamp.run({input}, {output}).ok() && y == Floats{2, 3, 2, 3});
}

TEST(bad_operands_are_refused) {
  Floats x(6), y(5);
  const Operator negate = Operator::unary(tc_unary_op_negate);
  FAILURE(invalid_parameter, "outputs[0]: shape [2, 3]", negate.run({{x, {2, 3}}}, {{y, {2, 3}}}));
  FAILURE(invalid_parameter, "1 strides do not suit 2 dims", negate.run({{x, {2, 3}, {1}}}, {y}));
  FAILURE(invalid_parameter, "inputs[0], which is absent", negate.run({ConstArray()}, {y}));
  FAILURE(invalid_parameter, "no output 3", negate.infer({x}, 3));
  FAILURE(unsupported_parameter, "40 axes", Operator::reduce(tc_reduce_op_sum, Integers(40)).infer({x}));
}

TEST(any_number_of_arrays_can_be_joined) {
  const Floats pair{1, 2};
  const std::vector<ConstArray> inputs(100, pair);
  const Operator::Output inferred = Operator::concatenate(0).infer(inputs).value();
  CHECK(inferred.datatype == tc_datatype_fp32 && inferred.shape == Shape{200});
  Floats y(200);
  CHECK(Operator::concatenate(0).run(inputs, {y}).ok() && y[198] == 1 && y[199] == 2);
}

template <class T = float>
static bool gives(const Operator& op, Span<const ConstArray> inputs, const std::vector<T>& expected) {
  std::vector<T> actual(expected.size());
  return op.run(inputs, {{actual, op.infer(inputs).value().shape}}).ok() && actual == expected;
}

TEST(each_maker_describes_its_operator) {
  const Floats x{3, 1, 2}, even{5, 5}, two{2};
  const Integers last{-1};
  CHECK(gives(Operator::full_like(7), {x}, Floats{7, 7, 7}));
  CHECK(gives(Operator::range_like(0, 1, 2), {x}, Floats{1, 3, 5}));
  CHECK(gives(Operator::reduce(tc_reduce_op_argmin), {x}, Integers{1}));
  CHECK(gives(Operator::variance({0}, 1), {x}, Floats{1}));
  CHECK(gives(Operator::cumulative_sum(0), {x}, Floats{3, 4, 6}));
  CHECK(gives(Operator::softmax(-1), {even}, Floats{0.5, 0.5}));
  CHECK(gives(Operator::log_softmax(-1), {two}, Floats{0}));
  CHECK(gives(Operator::layer_norm({0}, 1), {even, {}, two}, Floats{2, 2}));
  CHECK(gives(Operator::rms_norm({0}, 12), {two}, Floats{0.5}));
  CHECK(gives(Operator::top_k(0, 2), {x}, Floats{3, 2}));
  CHECK(gives(Operator::sort(0, TC_FLAG_SMALLEST), {x}, Floats{1, 2, 3}));
  CHECK(gives(Operator::index(0, TC_FLAG_NEGATIVE_INDICES), {x, last}, Floats{2}));
  CHECK(gives(Operator::gather(0, TC_FLAG_NEGATIVE_INDICES), {x, last}, Floats{2}));
  CHECK(gives(Operator::index_put(0, TC_FLAG_NEGATIVE_INDICES | TC_FLAG_ACCUMULATE), {x, two, last}, Floats{3, 1, 4}));
  CHECK(gives(Operator::scatter(0), {x, two, Integers{0}}, Floats{2, 1, 2}));
  CHECK(gives(Operator::pad(tc_pad_op_constant, {0}, {1, -1, 9}), {x}, Floats{9, 3, 1}));
  CHECK(gives(Operator::quantize({0, 1}), {x, two}, std::vector<int8_t>{1, 0, 1}));
  CHECK(gives(Operator::dequantize(), {std::vector<int8_t>{1, -3}, two}, Floats{2, -6}));
}

TEST(one_operator_serves_tensors_and_graphs) {
  const Operator twice = Operator::concatenate(0);
  Floats x{1, 2}, y(4);
  const Tensor input = Tensor::wrap(x, {2}).value(), output = Tensor::create(tc_datatype_fp32, {0}).value();
  CHECK(twice.apply({input, input}, {output}).ok() && holds(output, Floats{1, 2, 1, 2}));

  const Subgraph graph = Subgraph::create().value();
  const uint32_t from = graph.define_constant(input).value(), to = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
  CHECK(graph.define_operator(twice, {from, from}, {to}).ok());
  const Runtime runtime = Runtime::create(graph).value();
  CHECK(runtime.reshape().ok() && runtime.setup({external_value(to, y)}).ok() && runtime.invoke().ok());
  CHECK(y == Floats{1, 2, 1, 2});
}
