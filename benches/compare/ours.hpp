// What the files that call tensorcore share.
#pragma once

#include "arrays.hpp"
#include "contestants.hpp"

namespace ours {
// A loop keeps the pool that was current when it was made.
inline std::shared_ptr<tc_threadpool> current_pool;
}  // namespace ours
