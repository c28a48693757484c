#pragma once

#include <cstdio>
#include <string>

template <class... Values>
std::string text(const char* format, Values... values) {
  char buffer[512];
  snprintf(buffer, sizeof buffer, format, values...);
  return buffer;
}

// Three significant digits, without an exponent.
inline std::string figure(double value) { return text("%.*f", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value); }

inline std::string duration(double seconds) {
  if (seconds < 1e-6) return figure(seconds * 1e9) + " ns";
  if (seconds < 1e-3) return figure(seconds * 1e6) + " us";
  return figure(seconds * 1e3) + " ms";
}
