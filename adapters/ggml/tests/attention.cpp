// Runs ggml's flash attention through its public interface, against a formula in fp64.
//
// It prints how many calls the adapter should have served and declined, as the adapter's report does. Whether a node
// went the right way cannot be seen from here, so adapters/ggml/test compares the two.

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

// The newest releases have this, and ggml has no macro that tells.
extern "C" [[gnu::weak]] ggml_tensor* ggml_flash_attn_ext_rows(ggml_context*, ggml_tensor*, ggml_tensor*, ggml_tensor*,
                                                               ggml_tensor*, ggml_tensor*, float, float, float);

namespace {

struct Case {
  std::string name;
  bool is_served = true;
  int64_t width = 64, value_width = 64, heads = 6, key_heads = 2, value_heads = 2;
  int64_t queries = 5, keys = 600, sequences = 1;
  ggml_type key_type = GGML_TYPE_F16, value_type = GGML_TYPE_F16;
  bool has_mask = true, has_sinks = false, value_is_key = false;
  int64_t mask_heads = 1, mask_sequences = 1, spare_mask_columns = 0;
  // A unified cache, whose lists of rows may have a gap.
  bool has_rows = false, has_gap = false;
  // The bytes between the cache's tokens.
  size_t padding = 0;
  float scale = 0.125, max_bias = 0, cap = 0;
  std::function<void(ggml_tensor*)> alter = [](ggml_tensor*) {};
};

std::atomic<int> served, fell_back, failures;

void check(bool holds, const std::string& name, const std::string& what) {
  if (holds) return;
  std::fprintf(stderr, "FAILED: %s: %s\n", name.c_str(), what.c_str());
  failures++;
}

char* row_of(const ggml_tensor* tensor, int64_t i1, int64_t i2, int64_t i3) {
  return static_cast<char*>(tensor->data) + i1 * tensor->nb[1] + i2 * tensor->nb[2] + i3 * tensor->nb[3];
}

std::vector<float> read_row(const ggml_tensor* tensor, int64_t i1, int64_t i2 = 0, int64_t i3 = 0) {
  std::vector<float> row(tensor->ne[0]);
  if (tensor->type == GGML_TYPE_F32) {
    std::memcpy(row.data(), row_of(tensor, i1, i2, i3), row.size() * sizeof(float));
  } else {
    ggml_get_type_traits(tensor->type)->to_float(row_of(tensor, i1, i2, i3), row.data(), row.size());
  }
  return row;
}

void fill(ggml_tensor* tensor, const std::function<float(int64_t column, int64_t row)>& value) {
  std::vector<float> row(tensor->ne[0]), stored(tensor->ne[0]);
  for (int64_t index = 0; index < ggml_nrows(tensor); index++) {
    const int64_t i1 = index % tensor->ne[1], outer = index / tensor->ne[1];
    for (size_t column = 0; column < row.size(); column++) row[column] = value(column, i1);
    const size_t size = ggml_quantize_chunk(tensor->type, row.data(), stored.data(), 0, 1, row.size(), nullptr);
    std::memcpy(row_of(tensor, i1, outer % tensor->ne[2], outer / tensor->ne[2]), stored.data(), size);
  }
}

// One node with its operands, laid out as llama.cpp has them, and a backend of its own.
class Graph {
 public:
  explicit Graph(const Case& test) : test_(test) {
    const int64_t rows = test.has_rows ? 2 * test.keys + 1 : test.keys;
    query_ = ggml_new_tensor_4d(context_, GGML_TYPE_F32, test.width, test.heads, test.queries, test.sequences);
    query_ = ggml_permute(context_, query_, 0, 2, 1, 3);
    key_ = new_cache(test.key_type, test.width, rows, test.key_heads);
    value_ = !test.value_is_key ? new_cache(test.value_type, test.value_width, rows, test.value_heads)
                                : ggml_view_4d(context_, key_, test.value_width, rows, key_->ne[2], key_->ne[3],
                                               key_->nb[1], key_->nb[2], key_->nb[3], 0);
    if (test.has_mask) {
      // Older releases want its rows padded.
      mask_ = ggml_new_tensor_4d(context_, GGML_TYPE_F16, test.keys + test.spare_mask_columns,
                                 GGML_PAD(test.queries, 64), test.mask_heads, test.mask_sequences);
    }
    if (test.has_sinks) sinks_ = ggml_new_tensor_1d(context_, GGML_TYPE_F32, test.heads);
    if (test.has_rows) {
      rows_ = ggml_new_tensor_2d(context_, GGML_TYPE_I32, test.keys, test.sequences);
      node_ = ggml_flash_attn_ext_rows(context_, query_, key_, value_, mask_, rows_, test.scale, 0, test.cap);
    } else {
      node_ = ggml_flash_attn_ext(context_, query_, key_, value_, mask_, test.scale, test.max_bias, test.cap);
    }
    ggml_flash_attn_ext_add_sinks(node_, sinks_);
    test.alter(node_);
    ggml_build_forward_expand(graph_, node_);
    buffer_ = ggml_backend_alloc_ctx_tensors(context_, backend_);
    fill_operands();
  }
  Graph(const Graph&) = delete;
  ~Graph() {
    ggml_backend_buffer_free(buffer_);
    ggml_backend_free(backend_);
    ggml_free(context_);
  }

  template <typename Function>
  Function find(const char* name) {
    const ggml_backend_reg_t registry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend_));
    return reinterpret_cast<Function>(ggml_backend_reg_get_proc_address(registry, name));
  }

  // ggml calls it after the node, while its threads are still there.
  void after_node(ggml_abort_callback callback, void* data) {
    find<ggml_backend_set_abort_callback_t>("ggml_backend_set_abort_callback")(backend_, callback, data);
  }

  std::vector<float> run(int threads) {
    find<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads")(backend_, threads);
    std::memset(node_->data, 0xff, ggml_nbytes(node_));
    check(ggml_backend_graph_compute(backend_, graph_) == GGML_STATUS_SUCCESS, test_.name, "the graph failed");
    (test_.is_served ? served : fell_back)++;
    const auto* data = static_cast<const float*>(node_->data);
    return {data, data + ggml_nelements(node_)};
  }

  std::vector<double> expected() const {
    std::vector<double> all;
    for (int64_t sequence = 0; sequence < test_.sequences; sequence++) {
      for (int64_t token = 0; token < test_.queries; token++) {
        for (int64_t head = 0; head < test_.heads; head++) {
          for (double value : expected_row(sequence, token, head)) all.push_back(value);
        }
      }
    }
    return all;
  }

 private:
  ggml_tensor* new_cache(ggml_type type, int64_t width, int64_t rows, int64_t heads) {
    const int64_t streams = test_.has_rows ? 1 : test_.sequences;
    const size_t head = ggml_row_size(type, width), token = head * heads + test_.padding, stream = token * (rows + 3);
    ggml_tensor* room = ggml_new_tensor_1d(context_, type, (stream * streams / head + 1) * width);
    return ggml_permute(context_, ggml_view_4d(context_, room, width, heads, rows, streams, head, token, stream, 0), 0,
                        2, 1, 3);
  }

  int32_t& row_at(int64_t sequence, int64_t column) const {
    return reinterpret_cast<int32_t*>(row_of(rows_, sequence, 0, 0))[column];
  }

  void fill_operands() {
    std::minstd_rand random;
    const auto noise = [&](int64_t, int64_t) { return std::uniform_real_distribution<float>(-2, 2)(random); };
    for (ggml_tensor* tensor : {query_, key_, value_, sinks_}) {
      if (tensor != nullptr) fill(tensor, noise);
    }
    if (mask_ == nullptr) return;
    // It is causal, with a bias and with holes. The second query sees nothing, unless that would reach an older
    // stock kernel, which gives NaN.
    fill(mask_, [&](int64_t key, int64_t token) {
      const bool is_hidden =
          key > test_.keys - test_.queries + token || (token == 1 && test_.is_served) || random() % 8 == 0;
      return is_hidden && key < test_.keys ? -INFINITY : noise(0, 0);
    });
    // The sequences are ever shorter, and the last is empty.
    for (int64_t sequence = 0; rows_ != nullptr && sequence < test_.sequences; sequence++) {
      const int64_t length = test_.keys - test_.keys * sequence / (test_.sequences - 1);
      for (int64_t column = 0; column < test_.keys; column++) {
        const bool is_padding = column >= length || (test_.has_gap && column == 7);
        row_at(sequence, column) = is_padding ? -1 : random() % key_->ne[1];
        for (int64_t token = 0; is_padding && token < test_.queries; token++) {
          reinterpret_cast<ggml_fp16_t*>(row_of(mask_, token, 0, sequence))[column] = ggml_fp32_to_fp16(-INFINITY);
        }
      }
    }
  }

  std::vector<double> expected_row(int64_t sequence, int64_t token, int64_t head) const {
    const std::vector<float> query = read_row(query_, token, head, sequence);
    const std::vector<float> mask = mask_ == nullptr
                                        ? std::vector<float>(test_.keys)
                                        : read_row(mask_, token, head % mask_->ne[2], sequence % mask_->ne[3]);
    // ALiBi's, where the number of heads is a power of two.
    const double slope = std::exp2(-test_.max_bias * (head + 1) / test_.heads);
    const int64_t stream = test_.has_rows ? 0 : sequence;
    double total = sinks_ == nullptr ? 0 : std::exp(double{read_row(sinks_, 0)[head]});
    std::vector<double> sum(test_.value_width);
    for (int64_t column = 0; column < test_.keys; column++) {
      if (mask[column] == -INFINITY) continue;
      const int64_t row = test_.has_rows ? row_at(sequence, column) : column;
      const std::vector<float> key = read_row(key_, row, head * key_->ne[2] / test_.heads, stream);
      const std::vector<float> value = read_row(value_, row, head * value_->ne[2] / test_.heads, stream);
      double score = 0;
      for (size_t index = 0; index < key.size(); index++) score += double{query[index]} * key[index] * test_.scale;
      if (test_.cap != 0) score = test_.cap * std::tanh(score / test_.cap);
      const double weight = std::exp(score + slope * mask[column]);
      total += weight;
      for (size_t index = 0; index < sum.size(); index++) sum[index] += weight * value[index];
    }
    for (double& value : sum) value = total == 0 ? 0 : value / total;
    return sum;
  }

  const Case& test_;
  ggml_backend_t backend_ = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr);
  ggml_context* context_ = ggml_init({1 << 20, nullptr, true});
  ggml_cgraph* graph_ = ggml_new_graph(context_);
  ggml_backend_buffer_t buffer_;
  ggml_tensor *query_, *key_, *value_, *mask_ = nullptr, *sinks_ = nullptr, *rows_ = nullptr, *node_;
};

// The stock kernel rounds the query to the key's datatype, so it would not pass for ours.
void check_case(const Case& test, const std::vector<int>& thread_counts, bool is_on) {
  Graph graph(test);
  const std::vector<double> expected = graph.expected();
  const bool is_ours = is_on && test.is_served;
  std::vector<float> first;
  for (int threads : thread_counts) {
    const std::vector<float> result = graph.run(threads);
    size_t wrong = 0;
    for (size_t index = 0; index < result.size(); index++) {
      wrong += !(std::abs(result[index] - expected[index]) <= (is_ours ? 1e-5 : 5e-2));
    }
    check(wrong == 0, test.name, std::to_string(wrong) + " wrong values on " + std::to_string(threads) + " threads");
    if (first.empty()) first = result;
    check(!is_ours || result == first, test.name, "the bits depend on the threads");
  }
}

std::vector<Case> cases() {
  std::vector<Case> all;
  const auto add = [&](const std::string& name, bool is_served, const std::function<void(Case&)>& change) {
    Case test;
    test.name = name;
    test.is_served = is_served;
    change(test);
    if (!test.has_rows || ggml_flash_attn_ext_rows != nullptr) all.push_back(test);
  };
  const auto unified = [](Case& c) { c.has_rows = true, c.sequences = c.mask_sequences = 4; };
  const ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0};
  for (ggml_type type : types) {
    const std::string name = ggml_type_name(type);
    for (ggml_type other : types) {
      add(name + " and " + ggml_type_name(other), true, [&](Case& c) { c.key_type = type, c.value_type = other; });
    }
    const auto add_typed = [&](const std::string& kind, const std::function<void(Case&)>& change) {
      add(name + ", " + kind, true, [&](Case& c) { c.key_type = c.value_type = type, change(c); });
    };
    add_typed("one token", [](Case& c) { c.queries = 1, c.keys = 2500; });
    add_typed("a prompt", [](Case& c) { c.queries = 70, c.keys = 150; });
    add_typed("padded tokens", [](Case& c) { c.padding = 12; });
    add_typed("values inside the keys", [](Case& c) { c.value_is_key = true, c.width = 192, c.value_width = 160; });
    add_typed("a unified cache", unified);
    add_typed("a unified cache, with sinks", [&](Case& c) { unified(c), c.queries = 1, c.has_sinks = true; });
  }
  add("no mask", true, [](Case& c) { c.has_mask = false; });
  add("one key", true, [](Case& c) { c.keys = c.queries = 1, c.has_mask = false; });
  add("odd widths", true, [](Case& c) { c.width = 7, c.value_width = 67; });
  add("sinks", true, [](Case& c) { c.has_sinks = true; });
  add("a cap", true, [](Case& c) { c.cap = 1.5; });
  add("a scale of 0", true, [](Case& c) { c.scale = 0; });
  add("a negative scale", true, [](Case& c) { c.scale = -0.1f; });
  add("a mask for each head", true, [](Case& c) { c.mask_heads = c.heads; });
  add("a mask with spare columns", true, [](Case& c) { c.spare_mask_columns = 9; });
  add("sequences that share a mask", true, [](Case& c) { c.sequences = 3; });
  add("sequences with their own masks", true, [](Case& c) { c.sequences = c.mask_sequences = 3; });

  add("q4_0 keys", false, [](Case& c) { c.key_type = GGML_TYPE_Q4_0; });
  add("q4_0 values", false, [](Case& c) { c.value_type = GGML_TYPE_Q4_0; });
  add("ALiBi", false, [](Case& c) { c.heads = 4, c.max_bias = 8; });
  add("an unknown operand", false, [](Case& c) { c.alter = [](ggml_tensor* node) { node->src[6] = node->src[0]; }; });
  add("an unknown parameter", false, [](Case& c) { c.alter = [](ggml_tensor* node) { node->op_params[5] = 1; }; });
  add("a stride of part of an element", false, [](Case& c) { c.value_type = GGML_TYPE_F32, c.padding = 2; });
  // The library refuses these, after the other threads have begun to wait for work.
  add("a negative cap", false, [](Case& c) { c.cap = -1.5; });
  add("a mask that repeats over heads", false, [](Case& c) { c.mask_heads = 2; });
  add("a mask that repeats over sequences", false, [](Case& c) { c.sequences = 4, c.mask_sequences = 2; });
  add("more heads of values than of keys", false, [](Case& c) { c.value_heads = 3; });
  add("a gap in the rows", false, [&](Case& c) { unified(c), c.has_gap = true; });
  return all;
}

// Two ordinary nodes, a token, a prompt, and one that the library refuses.
void check_contexts_at_once(const std::vector<Case>& all, bool is_on) {
  std::vector<std::thread> contexts;
  for (size_t index : {size_t{0}, size_t{3}, size_t{4}, size_t{5}, all.size() - 1}) {
    contexts.emplace_back(check_case, all[index], std::vector<int>{2, 3, 1, 2, 4, 2, 3, 2, 2, 3}, is_on);
  }
  for (std::thread& context : contexts) context.join();
}

// This must come first, since OpenMP keeps its threads.
void check_no_thread_is_started() {
  Case test;
  test.queries = 70;
  Graph graph(test);
  long threads = 0;
  graph.after_node(
      [](void* count) {
        *static_cast<long*>(count) = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
        return false;
      },
      &threads);
  graph.run(2);
  check(threads == 2, "two threads", "the process has " + std::to_string(threads));
}

}  // namespace

int main(int count, char** arguments) {
  const bool is_on = count < 2 || std::strcmp(arguments[1], "--off") != 0;
  ggml_backend_load_all();
  check_no_thread_is_started();
  const std::vector<Case> all = cases();
  for (const Case& test : all) check_case(test, {1, 2, 5}, is_on);
  check_contexts_at_once(all, is_on);
  std::printf("%d calls served, %d fell back\n", served.load(), fell_back.load());
  return failures > 0;
}
