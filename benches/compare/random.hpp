// SplitMix64. The standard distributions differ between libraries, and a case's number must not.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  int64_t below(int64_t bound) { return next() % bound; }
  double between(double low, double high) { return low + (high - low) * (next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return between(0, 1) < probability; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    for (size_t count = items.size(); count > 1; count--) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  uint64_t state_;
};
