// Runs the model on batches of token ids, all on one runtime. Each line of input is a request in JSON:
//
//   {"tokens": [[101, 7592, 102], [101, 102]], "plan": false, "run": true, "states": false}
//
// Only "tokens" is required. Each line of output answers one, with "workspace_size", "lower_bound" and if asked
// the memory "plan" as SVG. A run adds "embeddings" and if asked the tokens' last "states", both flat.
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "matmul.hpp"
#include "model.hpp"

namespace tc = tensorcore;

namespace {

// Sentences padded to one length.
struct Batch {
  Batch(const std::vector<std::vector<int64_t>>& sentences, int64_t max_tokens) {
    if (sentences.empty()) throw std::invalid_argument("a batch needs a sentence");
    size_t length = 0;
    for (const auto& sentence : sentences) {
      if (sentence.empty() || sentence.size() > static_cast<size_t>(max_tokens)) {
        throw std::invalid_argument("a sentence has " + std::to_string(sentence.size()) +
                                    " tokens, but the model takes 1 to " + std::to_string(max_tokens));
      }
      length = std::max(length, sentence.size());
    }
    for (const auto& sentence : sentences) {
      for (size_t i = 0; i < length; i++) {
        tokens.push_back(i < sentence.size() ? sentence[i] : 0);
        mask.push_back(i < sentence.size());
      }
    }
    shape = {static_cast<int64_t>(sentences.size()), static_cast<int64_t>(length)};
  }

  tc::Shape shape;
  std::vector<int64_t> tokens;
  std::vector<float> mask;
};

std::vector<float> room_for(const tc::Runtime& runtime, uint32_t output) {
  const tc::Shape shape = runtime.value_shape(output).value();
  int64_t count = 0;
  tc::Status(tc_shape_num_elements(&shape, &count)).check();
  return std::vector<float>(static_cast<size_t>(count));
}

nlohmann::json answer(const Model& model, const tc::Runtime& runtime, const tc::Threadpool& threadpool,
                      const nlohmann::json& request) {
  const Batch batch(request.at("tokens"), model.max_tokens);
  runtime.reshape_external_value(model.tokens, batch.shape).check();
  runtime.reshape_external_value(model.mask, batch.shape).check();
  runtime.reshape().check();

  nlohmann::json reply{{"workspace_size", runtime.workspace_size().value()},
                       {"lower_bound", runtime.workspace_lower_bound().value()}};
  if (request.value("plan", false)) reply["plan"] = runtime.workspace_svg().value();
  if (!request.value("run", true)) return reply;

  // The buffers are new each time, so a setup is needed whatever the reshape said.
  std::vector<float> states = room_for(runtime, model.states), embeddings = room_for(runtime, model.embeddings);
  const tc::Binding bindings[] = {
      {model.tokens, batch.tokens}, {model.mask, batch.mask}, {model.states, states}, {model.embeddings, embeddings}};
  runtime.bind(bindings).check();
  runtime.invoke(threadpool).check();
  reply["embeddings"] = embeddings;
  if (request.value("states", false)) reply["states"] = states;
  return reply;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("give the model's folder as the argument, and requests as input");
  const Model model(argv[1]);
  const tc::Runtime runtime = tc::Runtime::create(model.graph).value();
  const tc::Threadpool threadpool = create_threadpool();
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer(model, runtime, threadpool, nlohmann::json::parse(line)) << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << "minilm: " << error.what() << '\n';
  return 1;
}
