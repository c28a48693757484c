// One text: a runtime of the model, its threads, and the buffers that are bound to it.
#pragma once

#include "matmul.hpp"
#include "model.hpp"

class Session {
 public:
  // For a text of up to `capacity` tokens.
  Session(const Model& model, int64_t capacity);

  // Adds tokens to the text, and returns the likeliest one to follow.
  int64_t feed(tensorcore::Span<const int64_t> tokens);
  // Gives back the workspace that a prompt took, and reserves for single tokens up to the capacity.
  void reserve_for_decoding();
  // The part of `feed` that fits the runtime to `count` tokens at `position`. Returns whether that took a new plan.
  bool prepare(int64_t position, int64_t count);

  const tensorcore::Runtime& runtime() const { return runtime_; }
  const std::vector<float>& logits() const { return logits_; }

 private:
  const Model& model_;
  const int64_t capacity_;
  int64_t length_ = 0;
  tensorcore::Runtime runtime_;
  tensorcore::Threadpool threadpool_ = create_threadpool();
  std::vector<int64_t> tokens_, best_;
  std::vector<float> logits_;
  std::vector<tensorcore::Tensor> caches_;
  std::vector<tensorcore::Binding> bindings_;
};

// Token ids between white space, up to the end of the input.
std::vector<int64_t> read_prompt(std::istream& input);
