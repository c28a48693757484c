// ONNX Runtime's forms of attention. Each is a model of one node, whose inputs and outputs are bound beforehand.
#include <onnxruntime_cxx_api.h>

#include <map>

#include "attention.hpp"

namespace onnxruntime {
namespace {

int num_threads = 1;

Ort::Env& environment() {
  static Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  return environment;
}

ONNXTensorElementDataType type_of(const Array& array) {
  if (array.datatype == tc_datatype_int32) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
  return array.datatype == tc_datatype_fp16 ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16
                                            : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

// The same memory, which has no gaps, read in order under other dims.
Array reshaped(Array array, const Dims& dims) {
  array.dims = dims;
  array.strides = contiguous_strides(dims);
  return array;
}

Array new_int32(const Dims& dims, double value) {
  return randomized(new_array(tc_datatype_int32, dims), {value, value});
}

struct Node {
  const char *type, *domain;
  std::map<std::string, int64_t> attributes;
  Arrays inputs, outputs;  // one without data is absent
};

std::vector<std::string> names_of(const Arrays& arrays, const std::string& prefix) {
  std::vector<std::string> names;
  for (const Array& array : arrays) names.push_back(array.data ? prefix + std::to_string(names.size()) : "");
  return names;
}

template <class Action>
void for_each_present(const Arrays& arrays, const std::string& prefix, Action action) {
  std::vector<std::string> names = names_of(arrays, prefix);
  for (size_t i = 0; i < arrays.size(); i++) {
    if (arrays[i].data) action(names[i], arrays[i]);
  }
}

Ort::Session session_of(const Node& node) {
  std::vector<Ort::OpAttr> attributes;
  for (const auto& [name, value] : node.attributes) attributes.emplace_back(name.c_str(), &value, 1, ORT_OP_ATTR_INT);
  Ort::Node definition(node.type, node.domain, "node", names_of(node.inputs, "x"), names_of(node.outputs, "y"),
                       attributes);
  auto describe = [](const Arrays& arrays, const char* prefix) {
    std::vector<Ort::ValueInfo> infos;
    for_each_present(arrays, prefix, [&](const std::string& name, const Array& array) {
      Ort::TensorTypeAndShapeInfo tensor(type_of(array), array.dims);
      infos.emplace_back(name, Ort::TypeInfo::CreateTensorInfo(tensor.GetConst()).GetConst());
    });
    return infos;
  };
  auto inputs = describe(node.inputs, "x"), outputs = describe(node.outputs, "y");
  Ort::Graph graph;
  graph.SetInputs(inputs);
  graph.SetOutputs(outputs);
  graph.AddNode(definition);
  Ort::Model model({{"", 23}, {"com.microsoft", 1}});
  model.AddGraph(graph);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(num_threads);
  return Ort::Session(environment(), model, options);
}

struct BoundSession {
  explicit BoundSession(const Node& node) : session(session_of(node)), binding(session) {
    auto value_of = [memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault)](const Array& array) {
      return Ort::Value::CreateTensor(memory, array.data, array.size, array.dims.data(), array.dims.size(),
                                      type_of(array));
    };
    for_each_present(node.inputs, "x",
                     [&](auto& name, auto& array) { binding.BindInput(name.c_str(), value_of(array)); });
    for_each_present(node.outputs, "y",
                     [&](auto& name, auto& array) { binding.BindOutput(name.c_str(), value_of(array)); });
  }

  Ort::Session session;
  Ort::IoBinding binding;
  Ort::RunOptions options;
};

}  // namespace

std::string start() {
  environment().DisableTelemetryEvents();
  return Ort::GetVersionString();
}

void set_num_threads(int count) { num_threads = count; }

std::vector<Form> attention_forms(const Attention& work, tc_datatype datatype) {
  auto [heads, key_heads, queries, keys, width, hiding, num_seen, batch] = work.problem;
  bool is_causal = hiding == Hiding::causal, is_grouped = heads != key_heads;
  auto by_head = [&](const Array& array) { return copy_of(array, datatype, array.dims); };
  auto by_token = [&](const Array& array) {
    return copy_of(array, datatype, array.dims, strides_with_tokens_outside(array.dims));
  };
  auto joined = [](const Array& array) {
    return reshaped(array, {array.dims[0], array.dims[2], array.dims[1] * array.dims[3]});
  };
  // No form takes a mask with one row for several queries.
  auto mask_of = [&](int64_t rows) {
    return work.mask.data ? copy_of(work.mask, datatype, {1, work.mask.dims[1], rows, work.key.dims[2]}) : Array{};
  };
  std::vector<Form> forms;
  auto add = [&](const char* name, const Node& node, const Array& key, const Array& value, const Array& y) {
    Loop loop = [bound = std::make_shared<BoundSession>(node),
                 deliver = copying(y, reshaped(work.y, y.dims))](size_t repetitions) {
      for (size_t i = 0; i < repetitions; i++) bound->session.Run(bound->options, bound->binding);
      if (repetitions == 0) deliver(1);
    };
    forms.push_back({name, loop, key, value});
  };

  Array q = by_head(work.query), k = by_head(work.key), v = by_head(work.value), y = new_array(datatype, q.dims);
  Array token_q = by_token(work.query), token_y = new_array(datatype, q.dims, token_q.strides), mask = mask_of(queries);
  add("ORT Attention", {"Attention", "", {{"is_causal", is_causal}}, {q, k, v, mask}, {y}}, k, v, y);

  // A group's heads become the queries of one head, which reads each key once.
  int64_t group = heads / key_heads;
  Dims folded = {batch, key_heads, group * queries, width};
  bool can_fold = !is_grouped || queries == 1;
  if (is_grouped && can_fold) {
    add("ORT Attention, folded",
        {"Attention", "", {}, {reshaped(q, folded), k, v, mask_of(group)}, {reshaped(y, folded)}}, k, v, y);
  }

  // It has no groups and no halves. Without a mask it is a flash attention.
  if (can_fold && datatype == tc_datatype_fp32) {
    Array folded_q = by_token(reshaped(work.query, folded));
    Array folded_y = new_array(datatype, folded, folded_q.strides);
    Node node = {"MultiHeadAttention",
                 "com.microsoft",
                 {{"num_heads", key_heads}, {"unidirectional", is_causal}},
                 {joined(folded_q), k, v, {}, {}, mask_of(group * queries)},
                 {joined(folded_y)}};
    add("ORT MultiHeadAttention", node, k, v, folded_y);
  }

  // It appends the new tokens to a cache, which it updates in place when past and present are the same memory.
  bool is_token = queries == 1;
  auto last_tokens = [&](Array array) {
    array.data = static_cast<float*>(array.data) + (array.dims[2] - work.problem.queries) * array.dims[3];
    array.dims[2] = work.problem.queries;
    return by_token(array);
  };
  Array new_k = last_tokens(work.key), new_v = last_tokens(work.value);
  Node node = {"GroupQueryAttention",
               "com.microsoft",
               {{"num_heads", heads}, {"kv_num_heads", key_heads}},
               {joined(token_q),
                joined(new_k),
                joined(new_v),
                k,
                v,
                new_int32({batch}, keys - 1),
                new_int32({1}, keys),
                {},
                {},
                {},
                mask},
               {joined(token_y), k, v}};
  // A mask is opaque to a runtime, so one that happens to be causal does not earn the causal kernel.
  if (!is_token && !is_causal) node.attributes["causal"] = 0;
  add("ORT GroupQueryAttention", node, is_token ? k : new_k, is_token ? v : new_v, token_y);
  return forms;
}

}  // namespace onnxruntime
