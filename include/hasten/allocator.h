#pragma once

#include <cstddef>

namespace hasten {

// TensorRT's numbers. hasten may pass a resizable block to `reallocate`.
enum class AllocationFlags : unsigned { None = 0, Resizable = 1 };

// Serves all the device memory that hasten asks for. It is called from any thread, and from several at once, with the
// device's primary context current. `stream` is a CUstream.
class GpuAllocator {
 public:
  virtual ~GpuAllocator() = default;

  // A block that is valid in the order of `stream`, or null if there is no memory. `bytes` is never 0, and `alignment`
  // is a power of two of at most 256.
  virtual void* allocate(std::size_t bytes, std::size_t alignment, AllocationFlags flags, void* stream) = 0;
  // Resizes an idle block, and may move it. After null the old block stays valid, and hasten allocates a new one.
  virtual void* reallocate(void* /*block*/, std::size_t /*alignment*/, std::size_t /*bytes*/) { return nullptr; }
  // Comes once for each block, which may be reused once `stream` gets there. False is recorded, and not retried.
  virtual bool deallocate(void* block, void* stream) = 0;
};

}  // namespace hasten
