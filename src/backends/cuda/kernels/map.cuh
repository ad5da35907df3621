// Elementwise and layout work with no anchor. Each thread takes Op::items of the op.vectors vectors.
// The blocks after the first op.blocks go to op.next, if there is one: other work of the same kind.
#pragma once

#include "epilogue.cuh"

namespace hasten {

template <int Threads, typename Op>
HASTEN_INLINE void map_block(const Op& op, int block) {
  if constexpr (requires { op.next; }) {
    if (block >= op.blocks) return map_block<Threads>(op.next, block - op.blocks);
  }
  const int first = block * (Threads * Op::items) + threadIdx.x;
  Result<Op> results[Op::items];
  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    results[item].fetch(op, 0, 0, min(first + item * Threads, op.vectors - 1));
  }
  const f32 unused[Op::lanes] = {};
  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    results[item].finish(op, first + item * Threads < op.vectors, unused);
  }
}

template <typename Op>
HASTEN_INLINE void map(const Op& op) {
  op.chain.start();
  const int block = op.chain.block();
  op.chain.wait();
  map_block<Op::threads>(op, block);
}

}  // namespace hasten
