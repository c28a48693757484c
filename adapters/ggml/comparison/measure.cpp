// Runs a model on llama.cpp with one setting, for compare.py.
//   measure MODEL FLASH KEY_TYPE VALUE_TYPE UBATCH speed DEPTH PROMPT SECONDS THREADS...
//   measure MODEL FLASH KEY_TYPE VALUE_TYPE UBATCH logits TEXT_FILE TOKENS THREADS
// `speed` prints a line of tokens a second, for a prompt and for generation, for each number of threads.
// `logits` writes rows of floats.

#include <llama.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace {

// The status with which it ends if llama.cpp does not have the setting for this model.
constexpr int kNoSuchSetting = 3;
constexpr int kBatch = 512;
constexpr int kGeneratedTokens = 4;

[[noreturn]] void fail(const std::string& message, int status = 1) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(status);
}

void log_errors(ggml_log_level level, const char* text, void*) {
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
}

ggml_type find_type(std::string_view name) {
  for (ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0}) {
    if (name == ggml_type_name(type)) return type;
  }
  fail("no cache has the type " + std::string(name));
}

// Repeats a few random rows, since making every one would take longer than the measurement.
void randomize(ggml_tensor* cache) {
  const int64_t rows = std::min<int64_t>(ggml_nrows(cache), 251);
  std::vector<float> values(rows * cache->ne[0]);
  std::minstd_rand random(1);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  auto* data = static_cast<char*>(cache->data);
  const size_t size = ggml_quantize_chunk(cache->type, values.data(), data, 0, rows, cache->ne[0], nullptr);
  const size_t end = ggml_nbytes(cache);
  for (size_t offset = size; offset < end; offset += size)
    std::memcpy(data + offset, data, std::min(size, end - offset));
}

// How much of the graph a call computes.
enum class Extent { nothing, first_attention, layers, all };
enum class Outputs { none, last, all };

class Session {
 public:
  Session(llama_model* model, llama_context_params params, int length) : model_(model) {
    params.n_ctx = length;
    params.cb_eval = observe;
    params.cb_eval_user_data = this;
    context_ = llama_init_from_model(model, params);
    if (context_ == nullptr) fail("llama.cpp cannot make a context with this setting", kNoSuchSetting);
    batch_ = llama_batch_ext_init(context_);
  }
  Session(const Session&) = delete;
  ~Session() {
    llama_batch_ext_free(batch_);
    llama_free(context_);
  }

  int vocabulary() const { return llama_vocab_n_tokens(llama_model_get_vocab(model_)); }
  void set_threads(int count) { llama_set_n_threads(context_, count, count); }
  const float* logits(int index) { return llama_get_logits_ith(context_, index); }

  std::vector<llama_token> random_tokens(int count) {
    std::vector<llama_token> tokens(count);
    for (llama_token& token : tokens) token = random_() % vocabulary();
    return tokens;
  }

  void read(const llama_token* tokens, int count, Outputs outputs, Extent extent = Extent::all) {
    extent_ = extent;
    for (int start = 0; start < count; start += kBatch) {
      llama_batch_ext_clear(batch_);
      for (int index = start; index < std::min(count, start + kBatch); index++, length_++) {
        const int entry = llama_batch_ext_add_token(batch_, 0, tokens[index]);
        llama_batch_ext_set_pos(batch_, entry, &length_);
        const bool is_output = outputs == Outputs::all || (outputs == Outputs::last && index + 1 == count);
        llama_batch_ext_set_output_logits(batch_, entry, is_output);
      }
      if (llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_) != 0) fail("llama.cpp cannot run this model");
    }
    llama_synchronize(context_);
  }

  void read_random(int count, Outputs outputs, Extent extent = Extent::all) {
    read(random_tokens(count).data(), count, outputs, extent);
  }

  // Has the cache hold `length` tokens, without computing any.
  void seek(int length) {
    if (length_ > length) {
      // A model with a recurrent state cannot go back.
      const bool went_back = llama_memory_seq_rm(llama_get_memory(context_), 0, length, -1);
      if (!went_back) llama_memory_clear(llama_get_memory(context_), false);
      length_ = went_back ? length : 0;
    }
    read_random(length - length_, Outputs::none, Extent::nothing);
  }

  // A first token shows where the caches are, and brings the weights into memory.
  void randomize_caches() {
    finds_caches_ = true;
    read_random(1, Outputs::last);
    finds_caches_ = false;
    for (ggml_tensor* cache : caches_) randomize(cache);
  }

 private:
  // ggml computes up to the first node that is asked for, and stops if the answer to that node is then false.
  static bool observe(ggml_tensor* node, bool asks, void* session) {
    auto& self = *static_cast<Session*>(session);
    if (!asks) return false;
    if (self.finds_caches_ && node->op == GGML_OP_SET_ROWS && std::strncmp(node->view_src->name, "cache_", 6) == 0) {
      self.caches_.insert(node->view_src);
    }
    if (self.extent_ == Extent::first_attention)
      return node->op == GGML_OP_FLASH_ATTN_EXT || node->op == GGML_OP_SOFT_MAX;
    if (self.extent_ == Extent::layers) return std::strcmp(node->name, "result_norm") == 0;
    return self.extent_ == Extent::nothing;
  }

  llama_model* model_;
  llama_context* context_;
  llama_batch_ext* batch_;
  llama_pos length_ = 0;
  Extent extent_ = Extent::all;
  bool finds_caches_ = false;
  std::set<ggml_tensor*> caches_;
  std::minstd_rand random_;
};

// The best of as many runs as take `seconds`, since whatever else the machine does can only slow one.
template <typename Run>
double best_rate(Session& session, int depth, int tokens, double seconds, Run run) {
  double total = 0, best = 0;
  do {
    session.seek(depth);
    const auto start = std::chrono::steady_clock::now();
    run();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    total += time.count();
    best = std::max(best, tokens / time.count());
  } while (total < seconds);
  return best;
}

void print_speeds(llama_model* model, llama_context_params params, char** arguments) {
  const int depth = std::stoi(arguments[0]), prompt = std::stoi(arguments[1]);
  const double seconds = std::stod(arguments[2]);
  // llama.cpp does half of the last layer only for the tokens that have logits. In a model that has been cut to a few
  // layers that would overstate attention's share. There every token asks for logits, and the run ends before them.
  char value[8];
  const bool is_cut_down = llama_model_meta_val_str(model, "tensorcore.cut_down", value, sizeof value) > 0;
  const Outputs outputs = is_cut_down ? Outputs::all : Outputs::last;

  Session session(model, params, depth + std::max(prompt, kGeneratedTokens));
  session.randomize_caches();
  session.seek(depth);
  // The first use of the buffer for scores faults its pages in.
  session.read_random(prompt, outputs, Extent::first_attention);
  for (char** threads = arguments + 3; *threads != nullptr; threads++) {
    session.set_threads(std::stoi(*threads));
    const double generation = best_rate(session, depth, kGeneratedTokens, seconds, [&] {
      for (int token = 0; token < kGeneratedTokens; token++) session.read_random(1, Outputs::last);
    });
    const double reading = best_rate(session, depth, prompt, seconds, [&] {
      session.read_random(prompt, outputs, is_cut_down ? Extent::layers : Extent::all);
    });
    std::printf("%g %g\n", reading, generation);
  }
}

// Those of a prompt's last tokens, and of as many more that are then read one at a time.
void write_logits(llama_model* model, llama_context_params params, char** arguments) {
  constexpr int kRows = 32;
  const int count = std::stoi(arguments[1]);
  Session session(model, params, count);
  session.set_threads(std::stoi(arguments[2]));
  std::vector<llama_token> tokens = session.random_tokens(count);
  const llama_vocab* vocabulary = llama_model_get_vocab(model);
  if (llama_vocab_type(vocabulary) != LLAMA_VOCAB_TYPE_NONE) {
    std::ifstream file(arguments[0]);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    tokens.resize(text.size() + 2);
    if (llama_tokenize(vocabulary, text.data(), text.size(), tokens.data(), tokens.size(), true, false) < count) {
      fail(std::string(arguments[0]) + " has too few tokens");
    }
  }
  const auto write = [&](int index) {
    std::fwrite(session.logits(index), sizeof(float), session.vocabulary(), stdout);
  };
  session.read(tokens.data(), count - 2 * kRows, Outputs::none);
  session.read(&tokens[count - 2 * kRows], kRows, Outputs::all);
  for (int row = 0; row < kRows; row++) write(row);
  for (int index = count - kRows; index < count; index++) {
    session.read(&tokens[index], 1, Outputs::last);
    write(0);
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 10) fail("this program is run by adapters/ggml/compare");
  llama_log_set(log_errors, nullptr);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(arguments[1], llama_model_default_params());
  if (model == nullptr) fail(std::string("llama.cpp cannot load ") + arguments[1]);

  llama_context_params params = llama_context_default_params();
  const bool has_flash = std::string_view(arguments[2]) == "on";
  params.flash_attn_type = has_flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  params.type_k = find_type(arguments[3]);
  params.type_v = find_type(arguments[4]);
  params.n_batch = kBatch;
  params.n_ubatch = std::stoi(arguments[5]);
  params.n_threads = params.n_threads_batch = 1;
  (std::string_view(arguments[6]) == "speed" ? print_speeds : write_logits)(model, params, arguments + 7);
  llama_model_free(model);
}
