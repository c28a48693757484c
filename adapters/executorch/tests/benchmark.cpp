// Times each operator in the table against its stock kernel, on one thread, in its usual case.
//   benchmark ELEMENTS [part of a name ...]
// With SERVE_SMALL_CALLS set, no call is handed over for its size: that is how the limit in src/routing.cpp is
// measured.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <tensorcore/executorch.hpp>

#include "../comparison/threads.hpp"
#include "../src/routing.hpp"
#include "cases.hpp"

namespace {

double seconds_per_call(Frame& frame, executorch::runtime::OpFunction kernel, int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  if (!frame.run(kernel, nullptr, calls)) throw std::runtime_error("the kernel failed: " + logged);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The outputs get their shapes, as in a model that has run once.
Arguments usual_arguments(const std::string& name, const Cases& cases, int64_t count) {
  Draw draw(0, cases.usual_type, count, true);
  Arguments arguments = cases.draw(draw);
  Frame frame(arguments);
  seconds_per_call(frame, our_kernel(name), 1);
  const auto shapes = frame.output_shapes();
  auto shape = shapes.begin();
  for_each_tensor(arguments, [&](Argument& tensor) {
    if (tensor.is_output) tensor.ints = *shape++;
  });
  return arguments;
}

}  // namespace

int main(int count, char** words) {
  const int64_t elements = count > 1 ? std::atoll(words[1]) : 0;
  if (elements < 8 || elements > 1 << 26 || (elements & (elements - 1)) != 0) {
    std::fprintf(stderr,
                 "usage: benchmark ELEMENTS [part of a name ...], where ELEMENTS is a power of two from 8 to 2^26\n");
    return 1;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  capture_log();
  set_thread_count(1);
  tensorcore::executorch::kernels();
  if (std::getenv("SERVE_SMALL_CALLS") != nullptr) tensorcore::executorch::serve_small_calls();
  std::printf("%-56s %13s %13s %8s\n", "operator", "stock ns", "ours ns", "speed-up");
  for (const auto& [name, cases] : all_cases()) {
    const auto is_named = [&, &name = name](const char* part) { return name.find(part) != std::string::npos; };
    if (count > 2 && std::none_of(words + 2, words + count, is_named)) continue;
    if (!executorch::runtime::registry_has_op_function(name.c_str())) {
      std::printf("%-56s has no stock kernel here; ../test shows how to preload it\n", name.c_str());
      continue;
    }
    Frame frame(usual_arguments(name, cases, elements));
    const auto stock = stock_kernel(name), ours = our_kernel(name);
    const bool is_served = [&] {
      const tensorcore::executorch::Usage usage;
      frame.run(ours);
      return usage.operators().at(0).served != 0;
    }();
    // The best of up to 15 samples of each, in turn.
    const int64_t calls = std::max<int64_t>(1, 8192 / elements);
    double before = INFINITY, after = INFINITY, spent = 0;
    for (int sample = 0; sample < 15 && spent < 0.1; sample++) {
      before = std::min(before, seconds_per_call(frame, stock, calls));
      after = std::min(after, seconds_per_call(frame, ours, calls));
      spent += (before + after) * calls;
    }
    std::printf("%-56s %13.0f %13.0f %8.2f%s\n", name.c_str(), before * 1e9, after * 1e9, before / after,
                is_served ? "" : "  (stock)");
  }
}
