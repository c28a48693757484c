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

constexpr int64_t timed_contexts[] = {128, 4096}, timed_tokens = 32, chunk_tokens = 512;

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

// Reads the prompt over and over, in chunks, and gives the next token.
int64_t fill(Session& session, const std::vector<int64_t>& prompt, int64_t length) {
  std::vector<int64_t> text(length);
  for (int64_t index = 0; index < length; index++) text[index] = prompt[index % prompt.size()];
  int64_t token = 0;
  for (int64_t start = 0; start < length; start += chunk_tokens) {
    token = session.feed({&text[start], static_cast<size_t>(std::min(chunk_tokens, length - start))});
  }
  return token;
}

// The timed tokens lie on either side of the context's length.
void time_at_a_context(const Model& model, const std::vector<int64_t>& prompt, int64_t context) {
  const int64_t length = context - timed_tokens / 2, capacity = length + 2 * timed_tokens;
  if (capacity > model.config.max_tokens) return;
  const std::string title = "context of " + std::to_string(context) + ", ";
  Session session(model, capacity);
  int64_t token = 0;
  const double reading = microseconds([&] { token = fill(session, prompt, length); });
  print(title + "prompt tokens a second", length * 1e6 / reading);
  session.reserve_for_decoding();

  const auto generate = [&] {
    for (int64_t index = 0; index < timed_tokens; index++) token = session.feed({token});
  };
  time_in_matmul = {};
  const double all = microseconds(generate);
  print(title + "new tokens a second", timed_tokens * 1e6 / all);
  print(title + "percent outside matmul", 100 * (1 - time_in_matmul.count() / 1e3 / all));

  // The hook takes time too, so it watches further tokens.
  std::map<std::string, double> by_kind;
  const auto add_time = [&](const tc::NodeEvent& node) { by_kind[node.kind] += node.nanoseconds / 1e3; };
  session.runtime().set_node_hook(nullptr, add_time).check();
  generate();
  for (const auto& [kind, time] : by_kind) print(title + "microseconds in " + kind, time / timed_tokens);
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t count = argc == 3 ? std::stoi(argv[2]) : 0;
  if (count < 1) throw std::invalid_argument("give the model's folder, and how many tokens to add");
  const std::vector<int64_t> prompt = read_prompt(std::cin);
  const Model model(argv[1]);
  for (const int64_t context : timed_contexts) time_at_a_context(model, prompt, context);
  grow_without_a_reserve(model, prompt, count);
  decode_after_a_reserve(model, prompt, count);
} catch (const std::exception& error) {
  std::cerr << "smollm: " << error.what() << '\n';
  return 1;
}
