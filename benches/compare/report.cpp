#include "report.hpp"

#include <utility>

#include "text.hpp"

void Report::print(const std::vector<std::string>& cells) {
  auto print_line = [&](auto cell) {
    for (size_t i = 0; i < columns_.size(); i++) printf("| %*s ", columns_[i].width, cell(i).c_str());
    puts("|");
  };
  if (!std::exchange(has_heading_, true)) {
    printf("\n## %s\n\n", title_.c_str());
    print_line([&](size_t i) { return std::string(columns_[i].title); });
    print_line([&](size_t i) { return std::string(std::abs(columns_[i].width), '-'); });
  }
  print_line([&](size_t i) { return i < cells.size() ? cells[i] : ""; });
}

std::string time_cell(const Samples& samples) {
  if (samples.empty()) return "";
  auto [lower, median, upper] = quartiles(samples);
  return duration(median) + text(" ~%.0f%%", 50 * (upper - lower) / median);
}

std::string ratio_cell(double ratio) { return figure(ratio) + "x"; }

static const char* verdict(bool median_reaches, bool quartile_reaches) {
  return median_reaches ? "met" : quartile_reaches ? "tied" : "MISSED";
}

std::string at_least(double target, Quartiles found) {
  return text("%g %s", target, verdict(found.median >= target, found.upper >= target && found.median >= 0.95 * target));
}

std::string at_most(double target, Quartiles found) {
  return text("<=%g %s", target, verdict(found.median <= target, found.lower <= target && found.median <= 1.05 * target));
}
