// A BERT sentence encoder as a graph, defined once for every batch size and length.
#pragma once

#include <filesystem>
#include <tensorcore.hpp>

struct Model {
  // The folder has config.json and model.safetensors.
  explicit Model(const std::filesystem::path& folder);

  tensorcore::Subgraph graph = tensorcore::Subgraph::create().value();
  // Inputs of [sentences, tokens]. The mask is 1 for a token and 0 for padding.
  uint32_t tokens = graph.define_value(tc_datatype_int64, TC_FLAG_EXTERNAL_INPUT).value();
  uint32_t mask = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_INPUT).value();
  // Outputs of [sentences, tokens, width] and [sentences, 1, width]. An embedding's length is 1.
  uint32_t states = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
  uint32_t embeddings = graph.define_value(tc_datatype_fp32, TC_FLAG_EXTERNAL_OUTPUT).value();
  int64_t max_tokens = 0;
};
