// A safetensors file as tensors on its mapped bytes.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <tensorcore.hpp>

class Weights {
 public:
  explicit Weights(const std::filesystem::path& path);

  // An fp32 tensor. One that is stored so is read-only, and keeps the mapping alive; bf16 and fp16 are converted.
  tensorcore::Tensor operator[](const std::string& name) const;

 private:
  [[noreturn]] void fail(const std::string& problem) const;

  std::filesystem::path path_;
  tensorcore::Storage file_;
  nlohmann::json index_;
  size_t data_start_ = 0;
};
