// The deliberate differences from the stock kernels, the failures, and what a user can ask.

#include <cstdio>
#include <tensorcore/executorch.hpp>
#include <thread>

#include "frame.hpp"

namespace {

using tensorcore::executorch::Usage;
using Values = std::vector<double>;

int mistakes = 0;

void expect(bool condition, const std::string& what) {
  if (condition) return;
  std::printf("wrong: %s\n%s", what.c_str(), logged.c_str());
  mistakes++;
}

// Long enough to be served: the values are repeated.
constexpr int64_t kLength = 1 << 15;
Argument row(Type type, const Values& values) { return tensor(type, {kLength}, values); }
Argument out(Type type) { return output(type, {kLength}); }

// The first values of the last output, or none if the kernel fails.
Values results(executorch::runtime::OpFunction kernel, const Arguments& arguments, size_t count) {
  Frame frame(arguments);
  if (!frame.run(kernel)) return {};
  Values values = frame.outputs().back().values;
  values.resize(count);
  return values;
}

// Ours is PyTorch's result. If the stock kernel comes to agree, the docs' list has a row too many.
void differs(const std::string& name, const Arguments& arguments, const Values& right) {
  expect(results(our_kernel(name), arguments, right.size()) == right, name + " " + describe(arguments));
  expect(results(stock_kernel(name), arguments, right.size()) != right,
         "the stock " + name + " differs on " + describe(arguments));
}

void fails(const std::string& name, const Arguments& arguments, const std::string& words) {
  logged.clear();
  expect(!Frame(arguments).run(our_kernel(name)), name + " fails on " + describe(arguments));
  const size_t start = logged.find("tensorcore: " + name + ": ");
  expect(start != std::string::npos && logged.find(words, start) != std::string::npos, name + " logs " + words);
}

Argument channels_last(Argument tensor) {
  tensor.is_channels_last = true;
  return tensor;
}

void test_differences() {
  differs("aten::remainder.Scalar_out", {row(Type::Int, {-9}), 4, out(Type::Int)}, {3});
  differs("aten::remainder.Tensor_out", {row(Type::Int, {9}), row(Type::Int, {-4}), out(Type::Int)}, {-3});
  differs("aten::eq.Scalar_out", {row(Type::Half, {0.1}), 0.1, out(Type::Bool)}, {1});
  differs("aten::lt.Scalar_out", {row(Type::Byte, {5}), 256, out(Type::Bool)}, {1});
  differs("aten::add.out", {tensor(Type::Float, {}, {1}), row(Type::Float, {3}), 2, out(Type::Float)}, {7});
  differs("aten::sign.out", {row(Type::Float, {NAN}), out(Type::Float)}, {0});
  differs("aten::bitwise_left_shift.Tensor_out", {row(Type::Long, {77}), row(Type::Long, {64}), out(Type::Long)}, {0});
  differs("aten::pow.Tensor_Scalar_out", {row(Type::Int, {3}), 21, out(Type::Int)}, {1870418611});
  differs("aten::_to_copy.out", {row(Type::Float, {NAN, 1e20}), false, {}, out(Type::Int)}, {0, INT32_MAX});
  differs("aten::topk.values",
          {row(Type::Float, {2, 5, 5, 5}), 3, 0, true, true, output(Type::Float, {3}), output(Type::Long, {3})},
          {1, 2, 3});
  const Argument ones = row(Type::Long, {1});
  differs("aten::index_put_",
          {in_place(tensor(Type::Float, {2, 2}, {1})), list_of(Argument::kOptionalTensors, {ones, ones}),
           row(Type::Float, {2}), false},
          {1, 1, 1, 2});
  differs("aten::mul.out",
          {tensor(Type::ComplexFloat, {}, {0, 1}), row(Type::ComplexFloat, {2, 3}), out(Type::ComplexFloat)}, {-3, 2});

  const Shape image{1, 2, 2, kLength};
  differs("aten::unsqueeze_copy.out",
          {channels_last(tensor(Type::Float, image, {1, 2, 3})), 0, output(Type::Float, {1, 1, 2, 2, kLength})},
          {1, 2, 3});
  differs("aten::neg.out", {channels_last(tensor(Type::Float, image, {1, 2, 3})), output(Type::Float, image)},
          {-1, -2, -3});
}

void test_failures() {
  const Argument table = tensor(Type::Float, {3, 2}, {1});
  fails("aten::embedding.out", {table, tensor(Type::Long, {2}, {0, 77}), -1, false, false, output(Type::Float, {2, 2})},
        "77");
  fails("aten::index.Tensor_out",
        {table, list_of(Argument::kOptionalTensors, {tensor(Type::Int, {1}, {-44})}), output(Type::Float, {1, 2})},
        "-44");
  fails("aten::select_copy.int_out", {row(Type::Float, {1}), 0, 99999, output(Type::Float, {})}, "99999");
  const Argument dividends = tensor(Type::Int, {2}, {5}), divisors = tensor(Type::Int, {2}, {1, 0});
  for (const char* name : {"aten::floor_divide.out", "aten::remainder.Tensor_out", "aten::fmod.Tensor_out"}) {
    fails(name, {dividends, divisors, output(Type::Int, {2})}, "by 0");
  }
  fails("aten::div.Scalar_mode_out", {dividends, 0, "floor", output(Type::Int, {2})}, "by 0");
  fails("aten::add.out", {row(Type::Float, {1}), tensor(Type::Float, {77}, {1}), 1, out(Type::Float)}, "77");
  fails("aten::neg.out", {row(Type::Float, {1}), unsized_output(Type::Float, 1, kLength - 1)}, "shape");

  // The stock kernels abort or trap on these.
  fails("aten::amax.out", {tensor(Type::Float, {0, 3}, {}), Shape{}, false, output(Type::Float, {})}, "");
  fails("aten::argmax.out", {tensor(Type::Float, {0, 3}, {}), {}, false, output(Type::Long, {})}, "");
  expect(Frame({tensor(Type::Float, {0, 3}, {}), 1, false, output(Type::Float, {0, 3})})
             .run(our_kernel("aten::_log_softmax.out")),
         "an empty log_softmax");
  fails("quantized_decomposed::quantize_per_tensor.out",
        {row(Type::Float, {1}), 1.0, 0, -128, 300, Type::Char, out(Type::Char)}, "300");
  fails("quantized_decomposed::dequantize_per_channel.out",
        {row(Type::Char, {1}), tensor(Type::Double, {77}, {1}), {}, 0, -128, 127, Type::Char, {}, out(Type::Float)},
        "77");
  expect(results(our_kernel("aten::floor_divide.out"),
                 {row(Type::Int, {INT32_MIN}), row(Type::Int, {-1}), out(Type::Int)}, 1) == Values{INT32_MIN},
         "the least integer over -1 wraps");
}

void test_small_calls() {
  const Usage usage;
  const Argument few = tensor(Type::Float, {2}, {3});
  expect(results(our_kernel("aten::clone.out"), {few, {}, output(Type::Float, {2})}, 1) == Values{3}, "a small call");
  expect(usage.operators().at(0).too_small == 1, "a small call goes to the stock kernel");
  // The output starts with the shape of a smaller call.
  Frame frame({tensor(Type::Float, {1 << 16}, {3}), {}, unsized_output(Type::Float, 1, 1 << 16)});
  frame.shrink_outputs();
  expect(frame.run(our_kernel("aten::clone.out")) && usage.operators().at(0).served == 1,
         "a large call after a small one is served");

  const Shape image{1, 2, 2, 1};
  expect(results(our_kernel("aten::clone.out"),
                 {channels_last(tensor(Type::Float, image, {1, 2, 3})), {}, output(Type::Float, image)},
                 3) == Values{1, 2, 3},
         "a small call that the stock kernel refuses is served");
  fails("quantized_decomposed::quantize_per_tensor.out", {few, 1.0, 0, -128, 300, Type::Char, output(Type::Char, {2})},
        "300");
  fails("quantized_decomposed::quantize_per_token.out",
        {few, tensor(Type::Double, {77}, {1}), tensor(Type::Long, {77}, {0}), -128, 127, Type::Char,
         output(Type::Char, {2})},
        "77");
}

void test_usage() {
  const Arguments real{row(Type::Float, {-1}), out(Type::Float)},
      complex{row(Type::ComplexFloat, {3, 4}), out(Type::Float)};
  auto outer = std::make_unique<Usage>();
  expect(results(our_kernel("aten::abs.out"), real, 1) == Values{1}, "a served call");
  const Usage inner;
  logged.clear();
  expect(results(our_kernel("aten::abs.out"), complex, 1) == Values{5} && logged.empty(),
         "a call falls back in silence");
  Frame(real).run(our_kernel("aten::atan.out"));
  std::thread([&] { Frame(real).run(our_kernel("aten::abs.out")); }).join();

  const auto summary = [](const Usage& usage) {
    std::string text;
    for (const auto& op : usage.operators())
      text += op.name + (" " + std::to_string(op.served)) + " " + std::to_string(op.fell_back) + ";";
    return text;
  };
  expect(summary(*outer) == "aten::abs.out 1 1;aten::atan.out 0 1;", "the usage is " + summary(*outer));
  outer.reset();
  Frame(real).run(our_kernel("aten::abs.out"));
  expect(summary(inner) == "aten::abs.out 1 1;aten::atan.out 0 1;", "the later usage is " + summary(inner));
}

void test_long_flips_and_odd_stacks() {
  Values values(2500);
  for (size_t index = 0; index < values.size(); index++) values[index] = index;
  const Arguments flip{tensor(Type::Int, {2500}, values), Shape{0}, output(Type::Int, {2500})};
  expect(results(our_kernel("aten::flip.out"), flip, 2500) == Values(values.rbegin(), values.rend()), "a long flip");
  expect(!Frame({row(Type::Float, {1}), out(Type::Float), 1}).run(our_kernel("aten::abs.out")),
         "a stack that is too long fails");
}

}  // namespace

int main() {
  capture_log();
  test_differences();
  test_failures();
  test_small_calls();
  test_usage();
  test_long_flips_and_odd_stacks();
  std::printf("behaviour: %d mistakes\n", mistakes);
  return mistakes != 0;
}
