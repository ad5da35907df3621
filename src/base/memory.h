#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hasten/types.h"

namespace hasten {

inline std::size_t bytes_of(DataType type, const Shape& shape) {
  return static_cast<std::size_t>(element_count(shape)) * size_of(type);
}

inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

// Host memory, aligned to 256 bytes and not initialised. Fails with FailedAllocation and the byte count.
std::shared_ptr<void> allocate_host(std::size_t bytes);

}  // namespace hasten
