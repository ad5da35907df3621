#pragma once

#include <cstddef>
#include <memory>

#include "hasten/types.h"

namespace hasten {

inline std::size_t bytes_of(DataType type, const Shape& shape) {
  return static_cast<std::size_t>(element_count(shape)) * size_of(type);
}

// Host memory, aligned to 256 bytes and not initialised. Fails with FailedAllocation and the byte count.
std::shared_ptr<void> allocate_host(std::size_t bytes);

}  // namespace hasten
