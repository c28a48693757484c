// Python's `x[start:end:step]` and `x[index]` along an axis, for the operators that read or write them.

#pragma once

#include <algorithm>
#include <cinttypes>
#include <optional>

#include "call.hpp"

namespace tensorcore::executorch {

inline bool take_slice(Array& x, int64_t axis, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  if (!resolve(axis, x.rank) || step < 1) return false;
  const int64_t dim = x.dims[axis];
  const auto clip = [&](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + dim : bound, 0, dim); };
  const int64_t first = clip(start.value_or(0)), span = clip(end.value_or(dim)) - first;
  x.narrow(axis, first, span <= 0 ? 0 : step == 1 ? span : (span - 1) / step + 1, step);
  return true;
}

inline bool take_index(Call& call, Array& x, int64_t axis, int64_t index) {
  if (!resolve(axis, x.rank)) return false;
  int64_t position = index;
  if (!resolve(position, x.dims[axis])) {
    return call.fail("the index %" PRId64 " is out of range for a dim of %" PRId64, index, x.dims[axis]);
  }
  x.select(axis, position);
  return true;
}

}  // namespace tensorcore::executorch
