// A BERT sentence encoder as a graph, defined once for every batch size and length.
#pragma once

#include <filesystem>
#include <tensorcore.hpp>

struct Model {
  // The folder has config.json and model.safetensors.
  explicit Model(const std::filesystem::path& folder);

  tensorcore::Subgraph graph = tensorcore::Subgraph::create().value();
  // Inputs of [sentences, tokens]: int64 ids, and an fp32 mask that is 1 for a token and 0 for padding.
  uint32_t tokens, mask;
  // Outputs of [sentences, tokens, width] and [sentences, width]. An embedding's length is 1.
  uint32_t states, embeddings;
  int64_t max_tokens;
};
