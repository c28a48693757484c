// Reports are aligned Markdown tables, which benches/publish.py reads.
#pragma once

#include <string>
#include <vector>

#include "timing.hpp"

struct Column {
  const char* title;
  int width;
};

// Prints its heading before its first row, so a filter leaves no empty tables.
class Report {
 public:
  Report(std::string title, std::vector<Column> columns) : title_(title), columns_(columns) {}
  void print(const std::vector<std::string>& cells);

 private:
  std::string title_;
  std::vector<Column> columns_;
  bool has_heading_ = false;
};

// The median, and half the distance between the quartiles as a share of it.
std::string time_cell(const Samples& samples);
std::string ratio_cell(double ratio);
// "met" if the median reaches the target, "tied" if it is within 5% and the better quartile reaches it,
// else "MISSED".
std::string at_least(double target, Quartiles found);
std::string at_most(double target, Quartiles found);
