#include "model.hpp"

#include "builder.hpp"
#include "config.hpp"

namespace {

struct Config {
  int64_t layers, heads, max_tokens;
  double epsilon;
};

Config parse_config(const nlohmann::json& json) {
  if (json.at("model_type") != "bert" || json.at("hidden_act") != "gelu" ||
      json.value("position_embedding_type", "absolute") != "absolute") {
    throw std::runtime_error("the model must be a BERT with GELU and absolute positions");
  }
  const Config config{json.at("num_hidden_layers"), json.at("num_attention_heads"),
                      json.at("max_position_embeddings"), json.at("layer_norm_eps")};
  if (config.layers < 1 || config.heads < 1) throw std::runtime_error("the model must have layers and heads");
  return config;
}

struct Bert : Builder {
  const Config config;

  // These stand for the dims of the batch that is being run.
  static constexpr int64_t sentences = TC_DIM_OF_AXIS + 0, length = TC_DIM_OF_AXIS + 1;
  const Id mask = input("mask");
  const Id is_token = apply(Op::binary_scalar(tc_binary_op_greater, 0), {mask}, named("is token", value(tc_datatype_bool)));
  // The same for every head and every query.
  const Id visible = reshape(is_token, {sentences, 1, 1, length});

  Id linear(const std::string& name, Id x, const std::string& path) {
    const Id product = project(name, x, path);
    return named(name, add(product, weight(path + ".bias")));
  }

  Id layer_norm(Id x, const std::string& path, Id y) {
    return apply(Op::layer_norm({-1}, config.epsilon), {x, weight(path + ".weight"), weight(path + ".bias")}, y);
  }

  Id embed() {
    const Id words = named("words", apply(Op::index(0), {weight("embeddings.word_embeddings.weight"), tokens}));
    const Id first_type = slice(weight("embeddings.token_type_embeddings.weight"), 0, 0, 1);
    const Id positions = slice(weight("embeddings.position_embeddings.weight"), 0, 0, length);
    const Id sum = add(add(words, first_type), positions);
    return layer_norm(sum, "embeddings.LayerNorm", named("embedded", value()));
  }

  Id attend(Id x, const std::string& path) {
    const auto heads = [&](const std::string& name) {
      return permute(reshape(linear(name, x, path + name), {sentences, length, config.heads, -1}), {0, 2, 1, 3});
    };
    const Id queries = heads("query"), keys = heads("key"), values = heads("value");
    const Id context = named("attention", apply(Op::attention(), tc::AttentionValues(queries, keys, values).mask(visible)));
    return named("joined", reshape(permute(context, {0, 2, 1, 3}), {sentences, length, -1}));
  }

  Id layer(Id x, const std::string& path, Id y) {
    const Id attended = linear("dense", attend(x, path + "attention.self."), path + "attention.output.dense");
    x = layer_norm(add(attended, x), path + "attention.output.LayerNorm", named("norm", value()));
    const Id hidden = unary(tc_unary_op_gelu, linear("up", x, path + "intermediate.dense"));
    return layer_norm(add(linear("down", hidden, path + "output.dense"), x), path + "output.LayerNorm", y);
  }

  Id encode() {
    Id x = embed();
    for (int64_t index = 0; index < config.layers; index++) {
      const std::string number = std::to_string(index);
      const Id y = index + 1 == config.layers ? output("states") : named("layer " + number, value());
      x = layer(x, "encoder.layer." + number + ".", y);
    }
    return x;
  }

  // The mean of the tokens' states, scaled to length 1. So their sum does as well.
  Id pool(Id states) {
    const Id unpadded = multiply(states, reshape(mask, {sentences, length, 1}));
    const Id sum = apply(Op::reduce(tc_reduce_op_sum, {1}), {unpadded});
    const Id square = apply(Op::reduce(tc_reduce_op_sum, {1}, TC_FLAG_KEEP_DIMS), {multiply(sum, sum)});
    const Id factor = unary(tc_unary_op_reciprocal_square_root, square);
    return apply(Op::binary(tc_binary_op_multiply), {sum, factor}, output("embeddings"));
  }
};

}  // namespace

Model::Model(const std::filesystem::path& folder) {
  const Config config = read_config(folder, parse_config);
  Bert bert{{graph, folder}, config};
  tokens = bert.tokens;
  mask = bert.mask;
  states = bert.encode();
  embeddings = bert.pool(states);
  max_tokens = config.max_tokens;
}
