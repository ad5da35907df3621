// Softmax and normalisation. A team of Op::team threads holds a row in registers, Op::items vectors each.
// Needs: op.rows rows of op.vectors vectors, with op.vectors <= Op::team * Op::items.
#pragma once

#include "epilogue.cuh"

namespace hasten {

template <typename Op>
HASTEN_INLINE void rows(const Op& op) {
  op.chain.start();
  const int wanted = op.chain.block() * (Op::threads / Op::team) + threadIdx.x / Op::team;
  const int row = min(wanted, op.rows - 1);
  const auto vec_of = [&](int item) -> int { return item * Op::team + threadIdx.x % Op::team; };
  op.chain.wait();

  f32 x[Op::items][Op::lanes];
  Result<Op> results[Op::items];
  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    const int vec = min(vec_of(item), op.vectors - 1);
    const auto loaded = op.load_x(row, vec);
    FOR_LANES(Op::lanes) x[item][l] = loaded[l];
    if (Op::fetch_early) results[item].fetch(op, 0, row, vec);
  }

  // Replaces each element by `change` of it, and combines `term` of the new values over the row.
  const auto pass = [&]<typename Combine>(Combine, f32 total, auto change, auto term) {
    HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
      FOR_LANES(Op::lanes) x[item][l] = change(x[item][l]);
      if (vec_of(item) < op.vectors) FOR_LANES(Op::lanes) total = Combine::of(total, term(x[item][l]));
    }
    return team_reduce<Combine, Op::team>(total);
  };
  const auto same = [](f32 value) { return value; };

  f32 scale;
  if constexpr (Op::softmax) {
    const f32 peak = pass(Greatest{}, -infinity(), same, same);
    scale = 1.0f / pass(Sum{}, 0.0f, [&](f32 value) { return expf(value - peak); }, same);
  } else {
    const f32 mean = Op::centred ? pass(Sum{}, 0.0f, same, same) * op.reciprocal_length : 0.0f;
    const f32 squares =
        pass(Sum{}, 0.0f, [&](f32 value) { return value - mean; }, [](f32 value) { return value * value; });
    scale = rsqrtf(fmaf(squares, op.reciprocal_length, op.epsilon));
  }

  HASTEN_UNROLL for (int item = 0; item < Op::items; ++item) {
    if (!Op::fetch_early) results[item].fetch(op, 0, row, min(vec_of(item), op.vectors - 1));
    FOR_LANES(Op::lanes) x[item][l] *= scale;
    results[item].finish(op, wanted == row && vec_of(item) < op.vectors, x[item]);
  }
}

}  // namespace hasten
