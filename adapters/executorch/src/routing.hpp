// The calls that go to the stock kernel before a conversion sees them: for their dim orders, or for being small.

#pragma once

#include "call.hpp"

namespace tensorcore::executorch {

// A set of places on a kernel's stack, as bits. A list stands for all its tensors.
using Places = uint32_t;
constexpr Places kEvery = ~Places{0};

enum class Route { kConvert, kTooSmall, kRefusedDimOrder };

// What is known of an operator's stock kernel.
struct Routing {
  // It refuses a call unless these tensors are all in the default dim order, or all channels-last. So must we: the
  // exporter counts on that refusal, and turns a later view of the output into an alias, whatever its dim order.
  Places alike = kEvery;
  // And unless these are in the default order.
  Places plain = 0;
  // It only moves bytes, so it gives our bits, and sooner where they are few.
  bool is_copy = false;

  Route route(Stack stack) const;
};

Routing find_routing(const char* name);

// For the tests and the benchmark: from now on no call is small.
void serve_small_calls();

}  // namespace tensorcore::executorch
