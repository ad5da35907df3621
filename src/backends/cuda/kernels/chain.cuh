// Dependent launch. A kernel may start while earlier ones still run. Until `wait` returns it may read only weights,
// and may write no global memory. Every kernel must wait, or the order of the ones around it breaks.
#pragma once

#include "vector.cuh"

namespace hasten {

// The first member of every kernel's arguments. The plan fills it in.
struct Chain {
  // Weights of a later kernel, which this one brings into L2. Each block takes `bytes_per_block` of them.
  const char* prefetch;
  int prefetch_bytes;
  int bytes_per_block;
  // Whether to take the work last to first, so as to start on what the kernel before has just left in L2.
  int backwards;

  HASTEN_INLINE int order(int index, int count) const { return backwards ? count - 1 - index : index; }
  HASTEN_INLINE int block() const { return order(blockIdx.x, gridDim.x); }

  HASTEN_INLINE void start() const {
#if __CUDA_ARCH__ >= 900
    const i64 offset = static_cast<i64>(blockIdx.x) * bytes_per_block;
    if (threadIdx.x == 0 && offset < prefetch_bytes) {
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(prefetch + offset),
                   "r"(min(bytes_per_block, prefetch_bytes - static_cast<int>(offset))));
    }
#endif
  }

  HASTEN_INLINE void wait() const {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    // Only now: kernels that start further ahead crowd onto whichever multiprocessors are free, and run slower.
    asm volatile("griddepcontrol.launch_dependents;");
#endif
  }
};

}  // namespace hasten
