// What the files of the attention benchmark share.
#pragma once

#include "arrays.hpp"

enum class Hiding {
  none,
  causal,       // by the flag
  causal_mask,  // the same keys, by a mask
  tail,         // the keys from `num_seen` on, by a mask with one row
  bias,         // none, but each head adds its own mask
};

struct Problem {
  int64_t heads, key_heads, queries, keys, width;
  Hiding hiding = Hiding::none;
  int64_t num_seen = 0, batch = 1;

  std::string name() const;
  // Two multiplications and two additions for each element of a key that a query sees.
  double flops() const;
};

enum class Element { fp32, fp16, bf16, q8_0, int8_by_token };

// How tensorcore's keys and values are kept. Every form of a problem holds the same numbers.
struct Cache {
  Element element = Element::fp32;
  bool has_tokens_outside = false;  // [tokens, heads, width], not [heads, tokens, width]
  bool is_paged = false;            // in shuffled pages of 16 tokens
  bool is_in_memory = false;        // each call reads another copy, which the processor's caches have lost
};

// A problem's operands as [batch, heads, tokens, width], in fp32 without gaps.
struct Attention {
  explicit Attention(const Problem& problem);

  Problem problem;
  Array query, key, value, y;
  Array mask = {};  // it has no data if the problem has no mask
};

struct CachedAttention {
  Loop ours;
  Loop plain_read;  // of the keys and values that `ours` reads
  double bytes;
};
CachedAttention attend(const Attention& work, const Cache& cache);

// One way to ask a peer, on its own copies of the operands, in the layout that it likes.
struct Form {
  std::string name;
  Loop loop;
  Array key, value;
};

namespace libtorch {
std::vector<Form> attention_forms(const Attention& work, tc_datatype datatype);
}

namespace onnxruntime {
std::string start();  // returns the version
void set_num_threads(int count);
std::vector<Form> attention_forms(const Attention& work, tc_datatype datatype);
}  // namespace onnxruntime

// The strides of [batch, heads, tokens, width] when memory holds [batch, tokens, heads, width].
Dims strides_with_tokens_outside(const Dims& dims);
// These two are libtorch's copy, which casts and broadcasts.
Loop copying(const Array& from, const Array& to);
Array copy_of(const Array& array, tc_datatype datatype, const Dims& dims, const Dims& strides = {});
