// measure FOLDER COUNT: adds COUNT tokens to the ids of its input, and prints what the library costs, as lines of
// `name: number`.
#include <cerrno>
#include <chrono>
#include <iostream>
#include <map>

#include "matmul.hpp"
#include "session.hpp"

namespace tc = tensorcore;

static std::atomic<int64_t> heap_calls;

// These stand in for glibc's, to count the allocations of the whole process.
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return heap_calls++, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return heap_calls++, __libc_calloc(count, size); }
void* realloc(void* data, size_t size) noexcept { return heap_calls++, __libc_realloc(data, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return heap_calls++, __libc_memalign(alignment, size); }
int posix_memalign(void** data, size_t alignment, size_t size) noexcept {
  return (*data = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}
}

namespace {

constexpr int64_t timed_context = 128, timed_tokens = 32;

template <class Number>
void print(const std::string& name, Number number) {
  std::cout << name << ": " << number << std::endl;
}

template <class Work>
double microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers[numbers.size() / 2];
}

double workspace_over_bound(const Session& session) {
  const tc::Runtime& runtime = session.runtime();
  return static_cast<double>(runtime.workspace_size().value()) / runtime.workspace_lower_bound().value();
}

// Each reshape comes after a token has run, and so finds the processor's caches full of weights.
void decode_after_a_reserve(const Model& model, const std::vector<int64_t>& prompt, int64_t count) {
  Session session(model, prompt.size() + count);
  int64_t token = session.feed(prompt), plans = 0;
  print("prompt, workspace in bytes", session.runtime().workspace_size().value());
  print("prompt, workspace over its bound", workspace_over_bound(session));
  session.reserve_for_decoding();

  std::vector<double> reshapes(count), tokens(count);
  const int64_t earlier_heap_calls = heap_calls;
  for (int64_t index = 0; index < count; index++) {
    reshapes[index] = microseconds([&] { plans += session.prepare(prompt.size() + index, 1); });
    tokens[index] = reshapes[index] + microseconds([&] { token = session.feed({token}); });
  }
  const int64_t allocations = heap_calls - earlier_heap_calls;
  print("reserved, allocations", allocations);
  print("reserved, plans", plans);
  print("reserved, workspace in bytes", session.runtime().workspace_size().value());
  print("reserved, workspace over its bound", workspace_over_bound(session));
  print("reshape, median microseconds", median(reshapes));
  print("token, median microseconds", median(tokens));
}

// Plans depend on the shapes alone, so nothing need run.
void grow_without_a_reserve(const Model& model, const std::vector<int64_t>& prompt, int64_t count) {
  Session session(model, prompt.size() + count);
  int64_t plans = session.prepare(0, prompt.size());
  double worst = 0;
  std::vector<double> reshapes(count);
  session.runtime().reset_plan().check();
  const int64_t earlier_heap_calls = heap_calls;
  for (int64_t index = 0; index < count; index++) {
    reshapes[index] = microseconds([&] { plans += session.prepare(prompt.size() + index, 1); });
    worst = std::max(worst, workspace_over_bound(session));
  }
  const int64_t allocations = heap_calls - earlier_heap_calls;
  print("unreserved, allocations", allocations);
  print("unreserved, plans", plans);
  print("unreserved, worst workspace over its bound", worst);
  print("reshape with nothing run between, median microseconds", median(reshapes));
}

// Reads the prompt over and over, up to just before the timed context, and gives the next token.
int64_t fill_context(Session& session, const std::vector<int64_t>& prompt) {
  std::vector<int64_t> context(timed_context - timed_tokens / 2);
  for (size_t index = 0; index < context.size(); index++) context[index] = prompt[index % prompt.size()];
  const int64_t token = session.feed(context);
  session.reserve_for_decoding();
  return token;
}

// The hook takes time too, so the share outside matmul comes from a run without one.
void time_a_token(const Model& model, const std::vector<int64_t>& prompt, bool by_kind_of_node) {
  Session session(model, timed_context + timed_tokens / 2);
  int64_t token = fill_context(session, prompt);
  std::map<std::string, double> by_kind;
  const auto add_time = [&](const tc::NodeEvent& node) { by_kind[node.kind] += node.nanoseconds / 1e3; };
  if (by_kind_of_node) session.runtime().set_node_hook(nullptr, add_time).check();
  time_in_matmul = {};
  const double all = microseconds([&] {
    for (int64_t index = 0; index < timed_tokens; index++) token = session.feed({token});
  });
  const std::string title = "context of " + std::to_string(timed_context) + ", ";
  for (const auto& [kind, time] : by_kind) print(title + "microseconds in " + kind, time / timed_tokens);
  if (by_kind_of_node) return;
  print(title + "microseconds in all", all / timed_tokens);
  print(title + "percent outside matmul", 100 * (1 - time_in_matmul.count() / 1e3 / all));
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t count = argc == 3 ? std::stoi(argv[2]) : 0;
  if (count < 1) throw std::invalid_argument("give the model's folder, and how many tokens to add");
  const std::vector<int64_t> prompt = read_prompt(std::cin);
  const Model model(argv[1]);
  time_a_token(model, prompt, /*by_kind_of_node=*/true);
  time_a_token(model, prompt, /*by_kind_of_node=*/false);
  grow_without_a_reserve(model, prompt, count);
  decode_after_a_reserve(model, prompt, count);
} catch (const std::exception& error) {
  std::cerr << "smollm: " << error.what() << '\n';
  return 1;
}
