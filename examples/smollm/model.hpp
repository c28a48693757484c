// A Llama decoder as one graph, for a prompt and for each later token alike.
#pragma once

#include <filesystem>
#include <tensorcore.hpp>
#include <vector>

struct Config {
  int64_t layers, cache_heads, head_width, vocabulary, max_tokens;
  double epsilon, rope_theta;
  bool ties_embeddings;
};

struct Model {
  // The folder has config.json and model.safetensors.
  explicit Model(const std::filesystem::path& folder);

  Config config;
  tensorcore::Subgraph graph = tensorcore::Subgraph::create().value();
  // An input: the int64 ids of the new tokens.
  uint32_t tokens;
  // An integer: how many tokens came before them.
  int64_t position;
  // State: each layer's keys and its values, as [cache_heads, capacity, head_width].
  std::vector<uint32_t> caches;
  // Outputs: the scores of the next token, as [1, vocabulary], and the int64 index of the best.
  uint32_t logits, best;
};
