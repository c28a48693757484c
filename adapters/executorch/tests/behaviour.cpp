// The deliberate differences from the stock kernels, the failures, and what a user can ask.

#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <atomic>
#include <cstdio>
#include <tensorcore/executorch.hpp>
#include <thread>

#include "../comparison/threads.hpp"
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
}

// No call gets a fault of the stock kernel for being small.
void test_one_answer_at_every_size() {
  for (const int64_t length : {int64_t{4}, kLength}) {
    const Shape image{1, 2, 2, length};
    const Argument x = channels_last(tensor(Type::Float, image, {1, 2, 3, 4}));
    const Argument y = channels_last(output(Type::Float, image));
    const Argument reversed = tensor(Type::Long, image, {3, 2, 1, 0});
    differs("aten::unsqueeze_copy.out", {x, 0, output(Type::Float, {1, 1, 2, 2, length})}, {1, 2, 3, 4});
    expect(results(our_kernel("aten::flip.out"), {x, Shape{3}, y}, 4) == Values{4, 3, 2, 1}, "a channels-last flip");
    differs("aten::gather.out", {x, 3, reversed, false, y}, {4, 3, 2, 1});
    differs("aten::scatter.src_out", {x, 3, reversed, x, y}, {4, 3, 2, 1});
    differs("aten::add.out",
            {tensor(Type::Float, {1}, {1}), tensor(Type::Float, {length}, {3}), 2, output(Type::Float, {length})}, {7});
    // The last output is the inverse deviation.
    differs("aten::native_group_norm.out",
            {tensor(Type::Float, {1, 4, 2 * length}, {1700.25, 1700.75}),
             {},
             {},
             1,
             4,
             2 * length,
             2,
             0.0,
             output(Type::Float, {1, 4, 2 * length}),
             output(Type::Float, {1, 2}),
             output(Type::Float, {1, 2})},
            {4, 4});

    const Argument statistics = output(Type::Float, {1, 2});
    expect(!Frame({x, {}, {}, 1, 2, 2 * length, 2, 1e-5, y, statistics, statistics})
                .run(our_kernel("aten::native_group_norm.out")),
           "a dim order that the stock kernel refuses is refused");
    const int64_t large = int64_t{1} << 32;
    expect(
        results(our_kernel("aten::add.Scalar_out"),
                {tensor(Type::Float, {length}, {1}), large, large, output(Type::Float, {length})}, 1) == Values{0x1p64},
        "a scalar times alpha does not wrap in floats");

    const Argument none = output(Type::Float, {0});
    const auto each_channel = [](double value) { return tensor(Type::Float, {2}, {value}); };
    Frame norm({tensor(Type::Float, image, {1e5}), each_channel(1.3), each_channel(0), each_channel(1e5),
                each_channel(0), 0.1, 1e-5, output(Type::Float, image), none, none});
    expect(norm.run(our_kernel("aten::_native_batch_norm_legit_no_training.out")) && norm.outputs()[0].values[0] == 0,
           "batch norm subtracts the mean first");
  }
  differs("aten::topk.values",
          {row(Type::Float, {5}), 2000, 0, true, true, output(Type::Float, {2000}), output(Type::Long, {2000})},
          {0, 1, 2});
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

bool is_served(const std::string& name, Frame& frame) {
  const Usage usage;
  return frame.run(our_kernel(name)) && usage.operators().at(0).served == 1;
}

void test_small_calls() {
  const Usage usage;
  const Argument few = tensor(Type::Float, {2}, {3});
  expect(results(our_kernel("aten::clone.out"), {few, {}, output(Type::Float, {2})}, 1) == Values{3}, "a small call");
  expect(usage.operators().at(0).too_small == 1, "a small copy goes to the stock kernel");

  // The output starts with the shape of a smaller call.
  const Argument many = row(Type::Float, {3}), bound = unsized_output(Type::Float, 1, 2 * kLength);
  const std::pair<const char*, Arguments> calls[] = {
      {"aten::clone.out", {many, {}, bound}},
      {"aten::slice_copy.Tensor_out", {many, 0, 1, {}, 1, bound}},
      {"aten::cat.out", {list_of(Argument::kTensors, {few, many}), 0, bound}},
      {"aten::embedding.out",
       {tensor(Type::Float, {1, 2}, {3}), row(Type::Long, {0}), -1, false, false,
        unsized_output(Type::Float, 2, 2 * kLength)}}};
  for (const auto& [name, arguments] : calls) {
    Frame frame(arguments);
    frame.shrink_outputs();
    expect(is_served(name, frame), std::string("a large call after a small one is served: ") + name);
  }
  Frame pool({tensor(Type::Float, {1, 4, 4}, {1}),
              Shape{2},
              Shape{2},
              Shape{0},
              true,
              true,
              {},
              output(Type::Float, {1, 2, 2})});
  expect(is_served("aten::avg_pool2d.out", pool), "ceil_mode is served");

  fails("quantized_decomposed::quantize_per_tensor.out", {few, 1.0, 0, -128, 300, Type::Char, output(Type::Char, {2})},
        "300");
  fails("quantized_decomposed::quantize_per_token.out",
        {few, tensor(Type::Double, {77}, {1}), tensor(Type::Long, {77}, {0}), -128, 127, Type::Char,
         output(Type::Char, {2})},
        "77");
}

// This program has no stock kernels for these, so they are the supplied ones.
void test_attention() {
  const auto tokens = [](int64_t count, int64_t heads, const Values& values) {
    return tensor(Type::Float, {1, count, heads, 1}, values);
  };
  const Argument query = tokens(2, 1, {0}), keys = tokens(4, 1, {0, 0, 0, NAN}), values = tokens(4, 1, {1, 2, 6, NAN});
  const Argument y = output(Type::Float, {1, 2, 1, 1}), placeholder = output(Type::Float, {1});
  const std::string attention = "llama::custom_sdpa.out", update = "llama::update_cache.out";
  expect(results(our_kernel(attention), {query, keys, values, 1, {}, 0.0, true, {}, y}, 2) == Values{1.5, 3},
         "the rest of a cache is not read");
  const double hidden = -INFINITY;
  const Argument mask = tensor(Type::Float, {2, 4}, {0, 0, 0, hidden, hidden, hidden, hidden, hidden});
  expect(results(our_kernel(attention), {query, keys, values, 0, mask, 0.0, false, {}, y}, 2) == Values{3, 0},
         "a query that sees no key gives zeros");
  expect(Frame({tokens(0, 1, {}), keys, values, 0, {}, 0.0, true, {}, unsized_output(Type::Float, 4, 1)})
             .run(our_kernel(attention)),
         "there may be no query");

  // The stock kernels abort on these, or leave their memory.
  for (const int64_t start : {int64_t{-1}, int64_t{3}, INT64_MAX, INT64_MIN}) {
    fails(attention, {query, keys, values, start, {}, 0.0, true, {}, y}, std::to_string(start));
    fails(update, {query, in_place(keys), start, placeholder}, std::to_string(start));
  }
  fails(attention, {query, tokens(4, 3, {0}), tokens(4, 3, {0}), 0, {}, 0.0, true, {}, y}, "3 key heads");
  fails(attention, {query, keys, tokens(77, 1, {0}), 0, {}, 0.0, true, {}, y}, "77");
  fails(
      attention,
      {tensor(Type::Float, {77, 2, 1, 1}, {0}), keys, values, 0, {}, 0.0, true, {}, output(Type::Float, {77, 2, 1, 1})},
      "77");
  fails(attention, {query, keys, values, 0, tensor(Type::Float, {2, 3}, {0}), 0.0, false, {}, y}, "[2, 4]");
  fails(attention, {query, keys, values, 0, {}, 0.0, true, 1e300, y}, "1e+300");
  fails(attention, {query, keys, values, 0, {}, 0.0, true, {}, output(Type::Half, {1, 2, 1, 1})}, "datatype");
  fails(attention, {query, keys, tensor(Type::Double, {1, 4, 1, 1}, {0}), 0, {}, 0.0, true, {}, y}, "Double[1][4]");
  fails(update, {tokens(2, 77, {0}), in_place(keys), 0, placeholder}, "77");
  fails(update, {tensor(Type::Half, {1, 2, 1, 1}, {0}), in_place(keys), 0, placeholder}, "2 bytes");
  fails(update, {channels_last(query), in_place(keys), 0, placeholder}, "dim order");

  const auto keeps_cache = [](const std::string& name, const Arguments& arguments) {
    Frame frame(arguments);
    expect(!frame.run(our_kernel(name)) && frame.outputs()[0].values == Values(frame.outputs()[0].values.size(), 5),
           name + " fails before it writes to the cache");
  };
  const Argument cache = in_place(tokens(4, 1, {5}));
  keeps_cache("llama::update_cache_with_indices.out",
              {tensor(Type::Float, {2, 1, 1, 1}, {0}), in_place(tensor(Type::Float, {2, 4, 1, 1}, {5})), 0,
               tensor(Type::Long, {2, 1}, {0, 4}), placeholder});
  keeps_cache("llama::sdpa_with_kv_cache.out", {query, query, query, cache, cache, 0, 2, mask, 0.0, true, {}, y});
  keeps_cache("llama::sdpa_with_kv_cache.out",
              {query, query, tokens(5, 1, {0}), cache, cache, 0, 2, {}, 0.0, true, {}, y});
}

void test_a_task_of_the_pool() {
  set_thread_count(2);
  std::atomic<int> right = 0;
  const auto negate = our_kernel("aten::neg.out");
  executorch::extension::parallel_for(0, 2, 1, [&](int64_t, int64_t) {
    const Arguments large{tensor(Type::Float, {1 << 20}, {3}), output(Type::Float, {1 << 20})};
    right += !tensorcore::executorch::kernels().empty() && results(negate, large, 1) == Values{-3};
  });
  expect(right == 2, "kernels() and a large call return inside a task of ExecuTorch's pool");
}

// Last, since it changes the registry.
void test_install_after_many_kernels() {
  namespace runtime = executorch::runtime;
  // Moves one of the table's operators behind a thousand others.
  const auto negate = stock_kernel("aten::neg.out");
  for (const runtime::Kernel& kernel : runtime::get_registered_kernels()) {
    if (kernel.op_ == negate) const_cast<runtime::Kernel&>(kernel).name_ = "test::moved";
  }
  static std::string names[1000];
  for (std::string& name : names) {
    name = "test::" + std::to_string(&name - names);
    (void)runtime::register_kernel(runtime::Kernel(name.c_str(), negate));
  }
  static const std::string name = "aten::neg.out";
  (void)runtime::register_kernel(runtime::Kernel(name.c_str(), negate));

  tensorcore::executorch::install(tensorcore::executorch::MissingKernels::kLeaveOut);
  expect(!runtime::registry_has_op_function("llama::custom_sdpa.out"), "missing kernels may be left out");
  for (int time = 0; time < 2; time++) {
    tensorcore::executorch::install();
    const auto list = tensorcore::executorch::kernels();
    const auto listed = *runtime::get_op_function_from_registry(name.c_str(), {}, {list.data(), list.size()});
    const Usage usage;
    for (const auto kernel : {stock_kernel(name), listed, stock_kernel("test::999")}) {
      expect(results(kernel, {row(Type::Float, {3}), out(Type::Float)}, 1) == Values{-3}, "an installed kernel runs");
    }
    expect(usage.operators().at(0).served == 2 && usage.operators().at(0).fell_back == 0, "it is served, once");
    expect(runtime::registry_has_op_function("llama::custom_sdpa.out"), "missing kernels are supplied");
  }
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
  test_one_answer_at_every_size();
  test_failures();
  test_attention();
  test_a_task_of_the_pool();
  test_small_calls();
  test_usage();
  test_long_flips_and_odd_stacks();
  test_install_after_many_kernels();
  std::printf("behaviour: %d mistakes\n", mistakes);
  return mistakes != 0;
}
