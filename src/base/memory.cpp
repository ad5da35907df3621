#include "base/memory.h"

#include <new>

#include "base/fail.h"

namespace hasten {

std::shared_ptr<void> allocate_host(std::size_t bytes) {
  static constexpr std::align_val_t alignment{256};
  void* memory = ::operator new(bytes, alignment, std::nothrow);
  if (memory == nullptr) fail(ErrorCode::FailedAllocation, "could not allocate {} bytes of host memory", bytes);
  return {memory, [](void* block) { ::operator delete(block, alignment); }};
}

}  // namespace hasten
