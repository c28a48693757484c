// A node of ggml's flash attention as a call of the library, and the nodes that cannot be one.

#pragma once

#include <tensorcore.h>

#include <cstring>
#include <iterator>

#include "ggml.h"
#include "usage.hpp"

namespace {

// A node's sources and op_params. What a ggml does not declare may mean anything there, so it must be unset.
enum Source { kQuery, kKey, kValue, kMask, kSinks, kRows };
enum Param { kScale, kMaxBias, kCap, kPrecision, kMostVisibleKeys };
constexpr int kKnownSources = TENSORCORE_GGML_HAS_ROWS ? kRows + 1 : kRows;
constexpr size_t kKnownParams = TENSORCORE_GGML_HAS_KEY_BOUND ? kMostVisibleKeys + 1 : kMostVisibleKeys;

// A block of q8_0 is an fp16 scale and then its int8 levels.
constexpr int64_t kBlockWidth = 32;
constexpr int64_t kScaleSize = sizeof(ggml_fp16_t);

float float_param(const ggml_tensor* node, Param index) {
  float value;
  std::memcpy(&value, &node->op_params[index], sizeof value);
  return value;
}

bool has_unknown_operand(const ggml_tensor* node) {
  for (int index = kKnownSources; index < GGML_MAX_SRC; index++) {
    if (node->src[index] != nullptr) return true;
  }
  for (size_t index = kKnownParams; index < std::size(node->op_params); index++) {
    if (node->op_params[index] != 0) return true;
  }
  // A larger number allows less precision, and we always work in fp32.
  return node->op_params[kPrecision] != 0 && node->op_params[kPrecision] < GGML_PREC_F32;
}

bool is_cache(const ggml_tensor* tensor) {
  const ggml_type type = tensor->type;
  return type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16 || type == GGML_TYPE_Q8_0;
}

bool is_absent_or(const ggml_tensor* tensor, ggml_type type) { return tensor == nullptr || tensor->type == type; }

// The stock kernel takes rows to have no gaps, and the library counts strides in elements.
bool has_plain_strides(const ggml_tensor* tensor) {
  if (tensor == nullptr) return true;
  const size_t size = ggml_type_size(tensor->type);
  const size_t unit = tensor->type == GGML_TYPE_Q8_0 ? kScaleSize : size;
  return tensor->nb[0] == size && (tensor->nb[1] | tensor->nb[2] | tensor->nb[3]) % unit == 0;
}

int64_t num_keys(const ggml_tensor* node) {
  return node->src[kRows] != nullptr ? node->src[kRows]->ne[0] : node->src[kKey]->ne[1];
}

// Only what the library would read otherwise than the stock kernel does. It refuses other shapes by itself.
bool has_plain_layout(const ggml_tensor* node) {
  for (int index = 0; index < kKnownSources; index++) {
    if (!has_plain_strides(node->src[index])) return false;
  }
  const ggml_tensor* mask = node->src[kMask];
  // A mask may have more rows and columns than are used.
  if (mask != nullptr && (mask->ne[0] < num_keys(node) || mask->ne[1] < node->src[kQuery]->ne[1])) return false;
  const ggml_tensor* sinks = node->src[kSinks];
  if (sinks != nullptr && sinks->ne[0] != node->src[kQuery]->ne[2]) return false;
  const ggml_tensor* rows = node->src[kRows];
  return (rows == nullptr || rows->ne[1] == node->src[kQuery]->ne[3]) && ggml_is_contiguous(node);
}

// Reads no element, so that every thread can ask.
Outcome foresee(const ggml_tensor* node) {
  if (has_unknown_operand(node)) return Outcome::unknown_operand;
  if (float_param(node, kMaxBias) != 0) return Outcome::alibi;
  const bool has_known_types =
      node->type == GGML_TYPE_F32 && node->src[kQuery]->type == GGML_TYPE_F32 && is_cache(node->src[kKey]) &&
      is_cache(node->src[kValue]) && is_absent_or(node->src[kMask], GGML_TYPE_F16) &&
      is_absent_or(node->src[kSinks], GGML_TYPE_F32) && is_absent_or(node->src[kRows], GGML_TYPE_I32);
  if (!has_known_types) return Outcome::datatype;
  return has_plain_layout(node) ? Outcome::served : Outcome::layout;
}

// Holds the dims and strides that a tc_array points to. By default it is an absent operand.
struct Array {
  char* data = nullptr;
  size_t size = 0;
  tc_datatype datatype = {};
  size_t rank = 0;
  int64_t dims[5] = {};
  int64_t strides[5] = {};

  void append(int64_t dim, int64_t stride) {
    dims[rank] = dim;
    strides[rank++] = stride;
  }

  operator tc_array() const { return rank == 0 ? tc_array{} : tc_array{data, size, datatype, 0, rank, dims, strides}; }
};

// The first `rank` of ggml's dims, which it lists from the innermost. Those of q8_0 end in its blocks.
Array view(const ggml_tensor* tensor, int rank, tc_datatype datatype, size_t element_size) {
  Array array{static_cast<char*>(tensor->data), ggml_nbytes(tensor), datatype};
  for (int axis = rank - 1; axis >= 0; axis--) {
    array.append(tensor->ne[axis] / (axis == 0 ? ggml_blck_size(tensor->type) : 1), tensor->nb[axis] / element_size);
  }
  return array;
}

Array elements(const ggml_tensor* tensor, int rank = GGML_MAX_DIMS) {
  if (tensor == nullptr) return {};
  if (tensor->type == GGML_TYPE_F32) return view(tensor, rank, tc_datatype_fp32, 4);
  if (tensor->type == GGML_TYPE_I32) return view(tensor, rank, tc_datatype_int32, 4);
  if (tensor->type == GGML_TYPE_F16) return view(tensor, rank, tc_datatype_fp16, 2);
  if (tensor->type == GGML_TYPE_BF16) return view(tensor, rank, tc_datatype_bf16, 2);
  Array levels = view(tensor, rank, tc_datatype_int8, 1);
  levels.append(kBlockWidth, 1);
  if (levels.size > 0) {
    levels.data += kScaleSize;
    levels.size -= kScaleSize;
  }
  return levels;
}

Array scales(const ggml_tensor* tensor) {
  if (tensor->type != GGML_TYPE_Q8_0) return {};
  Array array = view(tensor, GGML_MAX_DIMS, tc_datatype_fp16, kScaleSize);
  array.append(1, 1);
  return array;
}

Array used_mask(const ggml_tensor* node) {
  Array mask = elements(node->src[kMask]);
  mask.dims[2] = node->src[kQuery]->ne[1];
  mask.dims[3] = num_keys(node);
  return mask;
}

// ggml has the tokens outside the heads.
Array result(const ggml_tensor* node) {
  const Array stored = elements(node);
  Array array{stored.data, stored.size, stored.datatype};
  for (int axis : {0, 2, 1, 3}) array.append(stored.dims[axis], stored.strides[axis]);
  return array;
}

size_t size_of_lengths(const ggml_tensor* node) {
  return node->src[kRows] == nullptr ? 0 : node->src[kRows]->ne[1] * sizeof(int32_t);
}

// Each sequence's rows end in negative ones as padding. The library refuses one in the middle.
Array find_lengths(const ggml_tensor* node, int32_t* lengths) {
  const ggml_tensor* rows = node->src[kRows];
  if (rows == nullptr) return {};
  for (int64_t sequence = 0; sequence < rows->ne[1]; sequence++) {
    const auto* row = static_cast<const int32_t*>(rows->data) + sequence * (rows->nb[1] / sizeof(int32_t));
    int64_t length = rows->ne[0];
    while (length > 0 && row[length - 1] < 0) length--;
    lengths[sequence] = static_cast<int32_t>(length);
  }
  Array array{reinterpret_cast<char*>(lengths), size_of_lengths(node), tc_datatype_int32};
  array.append(rows->ne[1], 1);
  return array;
}

// For a node that `foresee` has passed. `scratch` has `size_of_lengths` bytes. A refusal writes nothing.
Outcome attend(const ggml_tensor* node, int32_t* scratch, tc_threadpool_t threadpool) {
  const Array operands[] = {
      elements(node->src[kQuery]),   elements(node->src[kKey]),
      elements(node->src[kValue]),   used_mask(node),
      find_lengths(node, scratch),   elements(node->src[kSinks], 1),
      elements(node->src[kRows], 2), scales(node->src[kKey]),
      scales(node->src[kValue]),
  };
  tc_array inputs[std::size(operands)];
  for (size_t index = 0; index < std::size(inputs); index++) inputs[index] = operands[index];
  const Array y = result(node);
  const tc_array output = y;

  const tc_scalar params[] = {tc_scalar_float(float_param(node, kScale)), tc_scalar_float(float_param(node, kCap))};
  tc_operator attention = {};
  attention.struct_size = sizeof attention;
  attention.type = tc_operator_type_attention;
  attention.num_params = std::size(params);
  attention.params = params;
  const tc_status status = tc_run_operator(&attention, std::size(inputs), inputs, 1, &output, 0, threadpool);
  return status == tc_status_success ? Outcome::served : Outcome::refused;
}

}  // namespace
