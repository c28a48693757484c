#include "model.hpp"

#include <cmath>

#include "builder.hpp"
#include "config.hpp"

namespace {

Config parse_config(const nlohmann::json& json) {
  // The rotation is described in one of two ways, by the version of transformers.
  const nlohmann::json& rope = json.contains("rope_parameters") ? json["rope_parameters"] : json;
  if (json.at("model_type") != "llama" || json.at("hidden_act") != "silu" || json.value("attention_bias", false) ||
      json.value("mlp_bias", false) || rope.value("rope_type", "default") != "default" ||
      !json.value("rope_scaling", nlohmann::json()).is_null()) {
    throw std::runtime_error("the model must be a Llama with SiLU, no biases and unscaled rotary positions");
  }
  const int64_t heads = json.at("num_attention_heads"), width = json.at("hidden_size");
  if (heads < 1) throw std::runtime_error("the model must have heads");
  return {json.at("num_hidden_layers"), json.value("num_key_value_heads", heads), json.value("head_dim", width / heads),
          json.at("vocab_size"),        json.at("max_position_embeddings"),       json.at("rms_norm_eps"),
          rope.at("rope_theta"),        json.value("tie_word_embeddings", false)};
}

// How fast each element of a head turns. The first half is negated, which gives `rotate` the signs of its sines.
tc::Tensor frequencies(const Config& config) {
  tc::Tensor tensor = tc::Tensor::create(tc_datatype_fp32, {config.head_width}).value();
  const tc::Span<float> all = tensor.data<float>().value();
  for (size_t i = 0, half = all.size() / 2; i < half; i++) {
    all[half + i] = static_cast<float>(std::pow(config.rope_theta, -static_cast<double>(i) / half));
    all[i] = -all[half + i];
  }
  return tensor;
}

struct Llama : Builder {
  const Config config;
  std::vector<Id> caches{};

  // Dims, which each reshape works out: the new tokens, those before them, and both.
  static constexpr int64_t count = TC_DIM_OF_AXIS + 0;
  const int64_t position = graph.define_integer().value();
  const int64_t total = graph.define_dim(tc_binary_op_add, position, count, tokens).value();

  // What all layers share. A range takes only its shape from its input.
  const Id like_the_text = expand(slice(tokens, 0, 0, 1), {total});
  const Id all_positions = apply(Op::range_like(0), {like_the_text}, value(tc_datatype_int64));
  const Id new_positions = slice(all_positions, 0, position, total);
  const Id column = reshape(new_positions, {count, 1});
  const Id angles = multiply(column, constant(frequencies(config)));
  const Id cosines = unary(tc_unary_op_cosine, angles), sines = unary(tc_unary_op_sine, angles);

  Id norm(Id x, const std::string& path) {
    return apply(Op::rms_norm({-1}, config.epsilon), {x, weight(path + ".weight")});
  }

  // To [heads, count, head_width].
  Id split_heads(Id x) { return permute(reshape(x, {count, -1, config.head_width}), {1, 0, 2}); }

  Id rotate(Id x) {
    const int64_t half = config.head_width / 2;
    const Id swapped = apply(Op::concatenate(-1), {slice(x, -1, half), slice(x, -1, 0, half)});
    const Id turned = multiply(swapped, sines);
    return add(multiply(x, cosines), turned);
  }

  // Returns a cache, with these rows written at the new positions. As state, that takes the time of the rows alone.
  Id remember(const std::string& name, Id rows) {
    const Id cache = caches.emplace_back(input(name));
    const Id updated = apply(Op::index_put(1), {cache, rows, new_positions}, output(name));
    graph.define_state(cache, updated).check();
    return updated;
  }

  Id attend(Id x, const std::string& path) {
    const Id queries = rotate(split_heads(project("query", x, path + "q_proj")));
    const Id keys = remember(path + "keys", rotate(split_heads(project("key", x, path + "k_proj"))));
    const Id values = remember(path + "values", split_heads(project("value", x, path + "v_proj")));
    // The queries are the last tokens of the text. Each group of their heads reads one head of the caches.
    const Id context = apply(Op::attention({}, TC_FLAG_CAUSAL), {queries, slice(keys, 1, 0, total), slice(values, 1, 0, total)});
    return project("output", reshape(permute(context, {1, 0, 2}), {count, -1}), path + "o_proj");
  }

  Id feed_forward(Id x, const std::string& path) {
    const Id gate = project("gate", x, path + "gate_proj"), up = project("up", x, path + "up_proj");
    return project("down", multiply(unary(tc_unary_op_silu, gate), up), path + "down_proj");
  }

  Id decode() {
    const Id embeddings = weight("model.embed_tokens.weight");
    Id x = apply(Op::index(0), {embeddings, tokens});
    for (int64_t index = 0; index < config.layers; index++) {
      const std::string path = "model.layers." + std::to_string(index) + ".";
      x = add(x, attend(norm(x, path + "input_layernorm"), path + "self_attn."));
      x = add(x, feed_forward(norm(x, path + "post_attention_layernorm"), path + "mlp."));
    }
    const Id last = norm(slice(x, 0, -1), "model.norm");
    const Id head = config.ties_embeddings ? embeddings : weight("lm_head.weight");
    return matmul("logits", last, head, output("logits"));
  }
};

}  // namespace

Model::Model(const std::filesystem::path& folder) : config(read_config(folder, parse_config)) {
  Llama llama{{graph, folder}, config};
  logits = llama.decode();
  best = llama.apply(tc::Operator::reduce(tc_reduce_op_argmax), {logits}, llama.output("best", tc_datatype_int64));
  tokens = llama.tokens;
  position = llama.position;
  caches = llama.caches;
}
