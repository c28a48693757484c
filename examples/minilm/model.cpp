#include "model.hpp"

#include <cmath>
#include <fstream>
#include <system_error>

#include "kernels.hpp"
#include "weights.hpp"

namespace tc = tensorcore;

namespace {

using Id = uint32_t;

struct Config {
  int64_t layers, heads, width, max_tokens;
  double epsilon;
};

Config read_config(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  try {
    const nlohmann::json json = nlohmann::json::parse(file);
    if (json.at("model_type") != "bert" || json.at("hidden_act") != "gelu" ||
        json.value("position_embedding_type", "absolute") != "absolute") {
      throw std::runtime_error("the model must be a BERT with GELU and absolute positions");
    }
    const Config config{json.at("num_hidden_layers"), json.at("num_attention_heads"), json.at("hidden_size"),
                        json.at("max_position_embeddings"), json.at("layer_norm_eps")};
    if (config.layers < 1 || config.heads < 1) throw std::runtime_error("the model must have layers and heads");
    return config;
  } catch (const std::exception& problem) {
    throw std::runtime_error(path.string() + ": " + problem.what());
  }
}

// Each function adds nodes, and returns the value that they give.
struct Builder {
  const Model& model;
  const Config config;
  const Weights weights;
  const tc::Subgraph& graph = model.graph;

  Id value(const std::string& name = "") const {
    const Id id = graph.define_value(tc_datatype_fp32).value();
    return named(name, id);
  }
  Id named(const std::string& name, Id id) const {
    graph.set_value_name(id, name.c_str()).check();
    return id;
  }
  Id weight(const std::string& name) const {
    const tc::Tensor tensor = weights[name];
    return named(name, graph.define_constant(tensor).value());
  }

  // The library's nodes.

  Id unary(tc_unary_op op, Id x) const {
    const Id y = value();
    graph.define_unary(op, {}, x, y).check();
    return y;
  }
  Id binary(tc_binary_op op, Id a, Id b) const {
    const Id y = value();
    graph.define_binary(op, a, b, y).check();
    return y;
  }
  Id with_scalar(tc_binary_op op, Id a, double b) const {
    const Id y = value();
    graph.define_binary_scalar(op, a, b, y).check();
    return y;
  }
  Id add(Id a, Id b) const { return binary(tc_binary_op_add, a, b); }
  Id permute(Id x, tc::Span<const int64_t> axes) const {
    const Id y = value();
    graph.define_permute(axes, x, y).check();
    return y;
  }
  // The two constants stand for the dims of the batch that is being run.
  static constexpr int64_t sentences = TC_DIM_OF_AXIS + 0, tokens = TC_DIM_OF_AXIS + 1;
  Id reshape(Id x, tc::Span<const int64_t> dims) const {
    const Id y = value();
    graph.define_reshape(dims, model.tokens, x, y).check();
    return y;
  }
  Id first_rows(Id x, int64_t count) const {
    const Id y = value();
    graph.define_slice(0, 0, count, 1, model.tokens, x, y).check();
    return y;
  }

  // The host's nodes.

  Id matmul(const std::string& name, Id a, Id b) const {
    const Id y = value(name);
    graph.define_custom(name.c_str(), reshape_matmul, run_matmul, {a, b}, {y}, TC_FLAG_STRIDED_INPUTS).check();
    return y;
  }
  Id softmax(const std::string& name, Id x) const {
    const Id y = value(name);
    graph.define_custom(name.c_str(), reshape_softmax, run_softmax, {x}, {y}).check();
    return y;
  }
  Id layer_norm(const std::string& name, Id x, Id y) const {
    const auto run = [epsilon = config.epsilon](const tc::RunCall& call) { run_layer_norm(call, epsilon); };
    const Id scale = weight(name + ".weight"), shift = weight(name + ".bias");
    graph.define_custom(name.c_str(), reshape_layer_norm, run, {x, scale, shift}, {y}).check();
    return y;
  }

  // The model.

  Id linear(const std::string& name, const std::string& path, Id x) const {
    const Id product = matmul(name, x, permute(weight(path + ".weight"), {1, 0}));
    return named(name, add(product, weight(path + ".bias")));
  }

  Id embed() const {
    const Id words = value("words"), table = weight("embeddings.word_embeddings.weight");
    graph.define_custom("embedding", reshape_embedding, run_embedding, {model.tokens, table}, {words}).check();
    const Id first_type = first_rows(weight("embeddings.token_type_embeddings.weight"), 1);
    const Id positions = first_rows(weight("embeddings.position_embeddings.weight"), tokens);
    return layer_norm("embeddings.LayerNorm", add(add(words, first_type), positions), value("embedded"));
  }

  Id attend(const std::string& path, Id x, Id padding) const {
    const auto split = [&](Id y) { return reshape(y, {sentences, tokens, config.heads, -1}); };
    const double scale = 1 / std::sqrt(static_cast<double>(config.width) / static_cast<double>(config.heads));
    const Id queries = split(with_scalar(tc_binary_op_multiply, linear("query", path + "query", x), scale));
    const Id keys = split(linear("key", path + "key", x));
    const Id scores = matmul("scores", permute(queries, {0, 2, 1, 3}), permute(keys, {0, 2, 3, 1}));
    const Id attention = softmax("softmax", add(scores, padding));
    const Id values = split(linear("value", path + "value", x));
    const Id context = matmul("context", attention, permute(values, {0, 2, 1, 3}));
    return named("joined", reshape(permute(context, {0, 2, 1, 3}), {sentences, tokens, -1}));
  }

  void layer(int64_t index, Id x, Id padding, Id output) const {
    const std::string path = "encoder.layer." + std::to_string(index) + ".";
    const Id attended = linear("dense", path + "attention.output.dense", attend(path + "attention.self.", x, padding));
    x = layer_norm(path + "attention.output.LayerNorm", add(attended, x), value("norm"));
    const Id hidden = unary(tc_unary_op_gelu, linear("up", path + "intermediate.dense", x));
    layer_norm(path + "output.LayerNorm", add(linear("down", path + "output.dense", hidden), x), output);
  }

  // The mean of the tokens' states, scaled to length 1. So their sum does as well.
  void pool() const {
    const Id sum = matmul("sum", reshape(model.mask, {sentences, 1, tokens}), model.states);
    const Id scale = unary(tc_unary_op_reciprocal_square_root, matmul("square", sum, permute(sum, {0, 2, 1})));
    graph.define_binary(tc_binary_op_multiply, sum, scale, model.embeddings).check();
  }

  void build() const {
    // 0 for a token, and for padding so low a score that softmax gives it nothing.
    const Id penalty = with_scalar(tc_binary_op_multiply, with_scalar(tc_binary_op_subtract, model.mask, 1), 1e30);
    const Id padding = reshape(named("padding", penalty), {sentences, 1, 1, tokens});
    Id x = embed();
    for (int64_t index = 0; index < config.layers; index++) {
      const Id output = index + 1 == config.layers ? model.states : value("layer " + std::to_string(index));
      layer(index, x, padding, output);
      x = output;
    }
    pool();
  }
};

}  // namespace

Model::Model(const std::filesystem::path& folder) {
  const Builder builder{*this, read_config(folder / "config.json"), Weights(folder / "model.safetensors")};
  builder.build();
  max_tokens = builder.config.max_tokens;
}
