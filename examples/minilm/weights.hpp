// A safetensors file as tensors on its mapped bytes.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <tensorcore.hpp>

class Weights {
 public:
  explicit Weights(const std::filesystem::path& path);

  // A read-only fp32 tensor, which keeps the mapping alive.
  tensorcore::Tensor operator[](const std::string& name) const;

 private:
  [[noreturn]] void fail(const std::string& problem) const;

  std::filesystem::path path_;
  tensorcore::Storage file_;
  nlohmann::json index_;
  size_t data_start_ = 0;
};
