// Every operator in the table against its stock kernel, on generated arguments.
//   operators [part of a name] [cases for each datatype]
// ExecuTorch's language-model kernels must be preloaded, as ../test does.

#include <atomic>
#include <cfloat>
#include <cstdio>
#include <set>
#include <tensorcore/executorch.hpp>

#include "../comparison/threads.hpp"
#include "../src/routing.hpp"
#include "../src/table.hpp"
#include "cases.hpp"

static std::atomic<size_t> allocations;

#define COUNTED(name, parameters, ...)        \
  extern "C" void* __libc_##name parameters;  \
  extern "C" void* name parameters noexcept { \
    allocations++;                            \
    return __libc_##name(__VA_ARGS__);        \
  }
COUNTED(malloc, (size_t size), size)
COUNTED(calloc, (size_t count, size_t size), count, size)
COUNTED(realloc, (void* data, size_t size), data, size)
COUNTED(memalign, (size_t alignment, size_t size), alignment, size)

extern "C" int posix_memalign(void** data, size_t alignment, size_t size) noexcept {
  return (*data = memalign(alignment, size)) == nullptr ? ENOMEM : 0;
}

namespace {

constexpr Type kTypes[] = {Type::Float,  Type::Half,         Type::BFloat16,     Type::Double, Type::Bool,
                           Type::Byte,   Type::Char,         Type::Short,        Type::Int,    Type::Long,
                           Type::UInt16, Type::ComplexFloat, Type::ComplexDouble};
// Enough for the library to use the pool.
constexpr int64_t kLarge = 1 << 18;

double epsilon_of(Type type) {
  if (type == Type::Half) return 0x1p-10;
  if (type == Type::BFloat16) return 0x1p-7;
  // Several stock kernels compute part of an fp64 result in fp32.
  return executorch::runtime::isIntegralType(type, true) ? 0 : FLT_EPSILON;
}

// Nothing if they agree.
std::string difference(const std::vector<Argument>& expected, const std::vector<Argument>& actual, double tolerance) {
  for (size_t number = 0; number < expected.size(); number++) {
    if (expected[number].ints != actual[number].ints)
      return "the shape is " + describe({actual[number]}) + "for " + describe({expected[number]});
    for (size_t index = 0; index < expected[number].values.size(); index++) {
      const double a = expected[number].values[index], b = actual[number].values[index];
      const double allowed = tolerance * epsilon_of(expected[number].type) * std::max(1.0, std::fabs(a));
      if (a == b || (std::isnan(a) && std::isnan(b)) || (std::isfinite(a) && std::fabs(a - b) <= allowed)) continue;
      char text[128];
      std::snprintf(text, sizeof text, "element %zu of output %zu is %.9g for %.9g", index, number, b, a);
      return text;
    }
  }
  return "";
}

class Comparison {
 public:
  Comparison(const std::string& name, const Cases& cases)
      : name_(name), cases_(cases), stock_(stock_kernel(name)), ours_(our_kernel(name)) {}

  // The stock kernel runs on contiguous tensors, and its results are the measure for every layout.
  void run(uint32_t seed, Type type, int64_t count) {
    Draw draw(seed, type, count, count != 0 && seed == 0);
    Arguments arguments = cases_.draw(draw);
    Frame stock(arguments);
    succeeded_ = stock.run(stock_);
    expected_ = stock.outputs();
    // The error of the stock kernels' long sums grows with their length.
    tolerance_ = cases_.tolerance * (count == 0 ? 1 : 64);
    if (cases_.inexact_type && cases_.inexact_type != arguments[0].type) tolerance_ = 0;
    if (tensorcore::executorch::find_routing(name_.c_str()).is_copy && tolerance_ != 0) {
      report(arguments, "its small calls go to the stock kernel, so it must be exact");
    }
    if (!check(arguments) || !succeeded_) return;

    // Outputs that have their shapes already take a shorter way.
    auto shape = expected_.begin();
    for_each_tensor(arguments, [&](Argument& tensor) {
      if (tensor.is_output) tensor.ints = shape++->ints, tensor.is_dynamic = false;
    });
    check(arguments);

    bool is_changed = false;
    const bool is_mixed = draw.sometimes(2);
    for_each_tensor(arguments, [&](Argument& tensor) {
      tensor.is_channels_last =
          (tensor.ints.size() == 4 || tensor.ints.size() == 5) && !(is_mixed && draw.sometimes(2));
      is_changed |= tensor.is_channels_last;
    });
    if (name_.rfind("dim_order_ops", 0) == 0 && arguments.back().is_channels_last) {
      arguments[2] = arguments.back().ints.size() == 4 ? Shape{0, 2, 3, 1} : Shape{0, 2, 3, 4, 1};
    }
    if (!is_changed) return;
    // What the stock kernel refuses we must refuse. Where it goes on, we must be right, even if it is not.
    succeeded_ = stock_takes_dim_orders(arguments);
    check(arguments);
  }

  size_t served = 0, fell_back = 0, failures = 0, mistakes = 0;

 private:
  bool stock_takes_dim_orders(const Arguments& arguments) const {
    // These cannot be asked: some abort on any order but the default, and softmax writes outside its output.
    if (name_.rfind("llama::", 0) == 0) return false;
    if (name_ == "aten::_softmax.out") return arguments[0].is_channels_last == arguments.back().is_channels_last;
    return Frame(arguments).run(stock_);
  }

  bool may_allocate(const Arguments& arguments) const {
    const auto is = [&](const char* part) { return name_.find(part) != std::string::npos; };
    const bool has_halves = arguments[0].type == Type::Half || arguments[0].type == Type::BFloat16;
    return is("sdpa") || (has_halves && (is("scatter_add") || is("index_put")));
  }

  // Says whether the call was served.
  bool check(const Arguments& arguments) {
    Frame frame(arguments);
    const tensorcore::executorch::Usage usage;
    logged.clear();
    const size_t before = allocations;
    const bool succeeded = frame.run(ours_);
    const bool has_allocated = allocations != before, is_served = usage.operators().at(0).served == 1;
    ++(!is_served ? fell_back : succeeded ? served : failures);

    std::string mistake;
    if (succeeded != succeeded_)
      mistake = succeeded ? "only the stock kernel fails" : "only ours fails: " + logged;
    else if (!succeeded)
      mistake = is_served && logged.find("tensorcore: " + name_) == std::string::npos ? "nothing is logged" : "";
    else if (is_served && has_allocated && !may_allocate(arguments))
      mistake = "it allocates";
    else if (is_served && !logged.empty())
      mistake = "it logs " + logged;
    else if (is_served && !frame.is_intact())
      mistake = "it writes where it should not, or does not return its output";
    else
      mistake = difference(expected_, frame.outputs(), is_served ? tolerance_ : 0);
    if (!mistake.empty()) report(arguments, mistake);
    return is_served;
  }

  void report(const Arguments& arguments, const std::string& mistake) {
    if (mistakes++ < 4) std::printf("%s %s: %s\n", name_.c_str(), describe(arguments).c_str(), mistake.c_str());
  }

  const std::string name_;
  const Cases cases_;
  const executorch::runtime::OpFunction stock_, ours_;
  bool succeeded_ = false;
  std::vector<Argument> expected_;
  double tolerance_ = 0;
};

}  // namespace

int main(int count, char** words) {
  const std::string filter = count > 1 ? words[1] : "";
  const int rounds = count > 2 ? std::atoi(words[2]) : 40;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  capture_log();
  set_thread_count(2);
  tensorcore::executorch::kernels();
  tensorcore::executorch::serve_small_calls();

  std::set<std::string> names;
  size_t served = 0, fell_back = 0, failures = 0, mistakes = 0;
  for (const auto& [name, cases] : all_cases()) {
    names.insert(name);
    if (name.find(filter) == std::string::npos) continue;
    Comparison comparison(name, cases);
    uint32_t seed = 0;
    for (Type type : kTypes) {
      for (int round = 0; round < rounds; round++) comparison.run(++seed, type, 0);
    }
    const size_t served_when_small = comparison.served;
    for (uint32_t large_seed : {0, 1}) comparison.run(large_seed, cases.usual_type, kLarge);
    if (served_when_small == 0 || comparison.served == served_when_small) {
      std::printf("%s: its small or its large cases are never served\n", name.c_str());
      mistakes++;
    }
    served += comparison.served, fell_back += comparison.fell_back;
    failures += comparison.failures, mistakes += comparison.mistakes;
  }
  for (const auto& kernel : executorch::runtime::get_registered_kernels()) {
    if (tensorcore::executorch::find_conversion(kernel.name_) != nullptr && names.count(kernel.name_) == 0) {
      std::printf("%s has no cases\n", kernel.name_);
      mistakes++;
    }
  }
  std::printf("%zu operators: %zu calls served, %zu failed as the stock kernel does, %zu fell back; %zu mistakes\n",
              names.size(), served, failures, fell_back, mistakes);
  return mistakes != 0 || served == 0;
}
