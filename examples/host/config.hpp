// A model's config.json.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

// Returns what `parse` makes of the JSON, and adds the file's name to what it throws.
template <class Parse>
auto read_config(const std::filesystem::path& folder, Parse parse) {
  const std::filesystem::path path = folder / "config.json";
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  try {
    return parse(nlohmann::json::parse(file));
  } catch (const std::exception& problem) {
    throw std::runtime_error(path.string() + ": " + problem.what());
  }
}
