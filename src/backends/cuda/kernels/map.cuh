// Elementwise and layout work with no anchor. Each thread takes Op::items of the op.vectors vectors.
#pragma once

#include "epilogue.cuh"

namespace hasten {

template <typename Op>
HASTEN_INLINE void map(const Op& op) {
  op.chain.start();
  const int first = op.chain.block() * (Op::threads * Op::items) + threadIdx.x;
  op.chain.wait();

  Result<Op> results[Op::items];
  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    results[item].fetch(op, 0, 0, min(first + item * Op::threads, op.vectors - 1));
  }
  const f32 unused[Op::lanes] = {};
  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    results[item].finish(op, first + item * Op::threads < op.vectors, unused);
  }
}

}  // namespace hasten
