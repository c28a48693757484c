#include "session.hpp"

#include <istream>
#include <stdexcept>

namespace tc = tensorcore;

Session::Session(const Model& model, int64_t capacity)
    : model_(model), capacity_(capacity), runtime_(tc::Runtime::create(model.graph).value()) {
  const Config& config = model.config;
  if (capacity > config.max_tokens) {
    throw std::invalid_argument("the prompt and the answer may come to " + std::to_string(capacity) +
                                " tokens, but the model takes " + std::to_string(config.max_tokens));
  }
  tokens_.resize(capacity);
  best_.resize(1);
  logits_.resize(config.vocabulary);
  bindings_ = {{model.tokens, tokens_}, {model.logits, logits_}, {model.best, best_}};
  const tc::Shape shape{config.cache_heads, capacity, config.head_width};
  for (const uint32_t cache : model.caches) {
    runtime_.reshape_external_value(cache, shape).check();
    // A tensor's rows start on cache lines, where a vector's need not. Rows past the text are never read.
    const tc::Tensor& tensor = caches_.emplace_back(tc::Tensor::create(tc_datatype_fp32, shape).value());
    bindings_.push_back({cache, tensor.data<float>().value()});
  }
}

bool Session::prepare(int64_t position, int64_t count) {
  runtime_.set_integer(model_.position, position).check();
  runtime_.reshape_external_value(model_.tokens, {count}).check();
  // This refuses tokens that do not fit the caches.
  const tc::Status status = runtime_.reshape();
  status.check();
  const bool is_new_plan = status.code() == tc_status_reallocation_required;
  if (is_new_plan) runtime_.bind(bindings_).check();
  return is_new_plan;
}

int64_t Session::feed(tc::Span<const int64_t> tokens) {
  prepare(length_, tokens.size());
  std::copy(tokens.begin(), tokens.end(), tokens_.begin());
  runtime_.invoke(threadpool_).check();
  length_ += tokens.size();
  return best_[0];
}

void Session::reserve_for_decoding() {
  runtime_.reset_plan().check();
  prepare(capacity_ - 1, 1);
}

std::vector<int64_t> read_prompt(std::istream& input) {
  const std::vector<int64_t> prompt(std::istream_iterator<int64_t>(input), {});
  if (prompt.empty() || !input.eof()) throw std::invalid_argument("the input must be one or more token ids");
  return prompt;
}
