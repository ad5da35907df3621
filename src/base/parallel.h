#pragma once

#include <cstddef>
#include <functional>

namespace hasten {

// The cores that this process may use, by its affinity and its cgroup quota.
int usable_cores();

// Calls `body(0)` to `body(count - 1)` on at most `threads` threads, the caller's among them, and waits.
// After a throw no new call starts, and the first exception is rethrown.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& body);

}  // namespace hasten
