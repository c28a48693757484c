#include "trial.hpp"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>

namespace {

using ByOperator = std::map<std::string, Difference>;

class Calls : public Trial {
 public:
  Calls(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays)
      : stock_(stock),
        ours_(ours),
        stock_calls_(make_calls(stock.meta(), arrays)),
        our_calls_(make_calls(ours.meta(), arrays)) {
    for (size_t call = 0; call < stock_calls_.size(); call++) {
      stock.run(stock_calls_[call]);
      ours.run(our_calls_[call]);
      const auto expected = stock.results(), actual = ours.results();
      for (size_t index = 0; index < expected.size(); index++) difference.add(expected[index], actual[index]);
    }
  }

  double run() override { return table_.add(stock_, stock_calls_, ours_, our_calls_); }
  void replay() override {
    for (const Inputs& inputs : our_calls_) ours_.run(inputs);
  }
  void print(const ByOperator& by_operator) const override {
    if (our_calls_.size() > 1) std::printf("All %zu calls together:\n", our_calls_.size());
    table_.print(by_operator);
  }
  std::vector<const Table*> tables() const override { return {&table_}; }

 private:
  Runner &stock_, &ours_;
  const std::vector<Inputs> stock_calls_, our_calls_;
  Table table_;
};

// Each token is the one that the stock side finds likeliest. Both sides are given it, so that they stay comparable.
class Generation : public Trial {
 public:
  Generation(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays, size_t length, size_t num_tokens)
      : stock_(stock), ours_(ours), num_tokens_(num_tokens) {
    const auto method = stock.meta();
    const auto has_int64 = [&](size_t index, size_t rank) {
      const auto info = method.input_tensor_meta(index);
      return info.ok() && info->scalar_type() == executorch::aten::ScalarType::Long && info->sizes().size() == rank;
    };
    const auto logits = method.output_tensor_meta(0);
    if (method.num_inputs() != 2 || !has_int64(0, 2) || !has_int64(1, 1) || !logits.ok() || logits->sizes().empty()) {
      throw std::runtime_error("a language model takes int64 tokens of [1, n] and int64 positions, and gives logits");
    }
    vocabulary_ = logits->sizes()[logits->sizes().size() - 1];
    has_every_position_ = method.input_tensor_meta(1)->sizes()[0] > 1;

    const std::vector<int64_t> prompt = make_prompt(arrays, length);
    length_ = prompt.size();
    const size_t most = method.input_tensor_meta(0)->sizes()[1];
    for (size_t start = 0; start < length_; start += most) {
      prompt_.push_back(call({&prompt[start], &prompt[start] + std::min(most, length_ - start)}, start));
    }
  }

  double run() override {
    const bool is_first = chosen_.empty();
    double seconds = prompt_table_.add(stock_, prompt_, ours_, prompt_);
    for (size_t index = 0; index < num_tokens_; index++) {
      if (is_first) choose();
      const std::vector<Inputs> calls{call({chosen_[index]}, length_ + index)};
      seconds += token_table_.add(stock_, calls, ours_, calls);
    }
    if (is_first) choose();
    return seconds;
  }

  void replay() override {
    for (const Inputs& inputs : prompt_) ours_.run(inputs);
    if (num_tokens_ != 0) ours_.run(call({chosen_[0]}, length_));
  }

  void print(const ByOperator& by_operator) const override {
    std::printf("A prompt of %zu tokens, in %zu call(s):\n", length_, prompt_.size());
    prompt_table_.print(by_operator);
    if (num_tokens_ != 0) {
      std::printf("One of the %zu tokens after it:\n", num_tokens_);
      token_table_.print(by_operator);
    }
    std::printf("The stock kernels choose the tokens");
    for (int64_t token : chosen_) std::printf(" %" PRId64, token);
    std::printf(".\nOurs choose the same at %zu of these %zu steps.\n", chosen_.size() - disagreements_.size(),
                chosen_.size());
    for (const std::string& line : disagreements_) std::printf("%s\n", line.c_str());
  }

  std::vector<const Table*> tables() const override { return {&prompt_table_, &token_table_}; }

 private:
  std::vector<int64_t> make_prompt(const std::vector<GivenArray>& arrays, size_t length) const {
    if (arrays.size() > 1) throw std::runtime_error("a language model takes one array, which is its prompt");
    std::vector<int64_t> prompt;
    if (arrays.empty()) {
      std::mt19937 random;
      while (prompt.size() < (length == 0 ? 128 : length)) prompt.push_back(random() % vocabulary_);
      return prompt;
    }
    const GivenArray& given = arrays[0];
    const size_t count = std::accumulate(given.dims, given.dims + given.rank, int64_t{1}, std::multiplies<>());
    if (count == 0 || given.rank == 0 || count != static_cast<size_t>(given.dims[given.rank - 1])) {
      throw std::runtime_error(given.name + std::string(": a prompt is one row of tokens"));
    }
    while (prompt.size() < (length == 0 ? count : length)) {
      const long double token = given.numbers[prompt.size() % count];
      if (!(token >= 0 && token < vocabulary_ && token == std::trunc(token))) {
        throw std::runtime_error(given.name + (": element " + std::to_string(prompt.size())) + " is not one of the " +
                                 std::to_string(vocabulary_) + " tokens of the vocabulary");
      }
      prompt.push_back(static_cast<int64_t>(token));
    }
    return prompt;
  }

  // ExecuTorch's own models take the first token's position, and those from Transformers that of each.
  Inputs call(std::vector<int64_t> tokens, int64_t start) const {
    std::vector<int64_t> positions(has_every_position_ ? tokens.size() : 1);
    std::iota(positions.begin(), positions.end(), start);
    const int32_t count = tokens.size(), num_positions = positions.size();
    return {executorch::extension::make_tensor_ptr({1, count}, std::move(tokens)),
            executorch::extension::make_tensor_ptr({num_positions}, std::move(positions))};
  }

  void choose() {
    const Result expected = stock_.results()[0], actual = ours_.results()[0];
    difference.add(expected, actual);
    const auto last_row = [&](const Result& logits) { return &*(logits.numbers.end() - vocabulary_); };
    const auto likeliest = [&](const double* row) { return std::max_element(row, row + vocabulary_) - row; };
    const double* logits = last_row(expected);
    const int64_t token = likeliest(logits), ours = likeliest(last_row(actual));
    chosen_.push_back(token);
    if (ours == token) return;
    char line[128];
    std::snprintf(line, sizeof line, "At step %zu they choose %" PRId64 ", whose stock logit is %.3g lower.",
                  chosen_.size(), ours, logits[token] - logits[ours]);
    disagreements_.push_back(line);
  }

  Runner &stock_, &ours_;
  const size_t num_tokens_;
  size_t length_;
  int64_t vocabulary_;
  bool has_every_position_;
  std::vector<Inputs> prompt_;
  std::vector<int64_t> chosen_;
  std::vector<std::string> disagreements_;
  Table prompt_table_, token_table_;
};

}  // namespace

std::unique_ptr<Trial> make_calls_trial(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays) {
  return std::make_unique<Calls>(stock, ours, arrays);
}

std::unique_ptr<Trial> make_generation_trial(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays,
                                             size_t prompt_length, size_t num_tokens) {
  return std::make_unique<Generation>(stock, ours, arrays, prompt_length, num_tokens);
}
