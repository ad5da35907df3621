// Reductions and pooling. A team of Op::team threads makes each vector of results, in op.steps loads.
// With Op::along, vectors and teams run along the reduced axis. Otherwise they run across it, along the results.
#pragma once

#include "epilogue.cuh"

namespace hasten {

template <typename Op>
HASTEN_INLINE void reduce(const Op& op) {
  using T = typename Op::Total;
  using Combine = typename Op::Combine;
  constexpr int teams = Op::threads / Op::team;
  const T identity = Combine::template identity<T>();
  op.chain.start();
  const int team = Op::along ? threadIdx.x / Op::team : threadIdx.x % teams;
  const int member = Op::along ? threadIdx.x % Op::team : threadIdx.x / teams;
  const int wanted = op.chain.block() * teams + team;
  const int vec = min(wanted, op.vectors - 1);
  op.chain.wait();

  Result<Op> result;
  result.fetch(op, 0, 0, vec);
  T totals[Op::lanes];
  FOR_LANES(Op::lanes) totals[l] = identity;
  // Loads past the end repeat the last one, so that a whole round is in flight at once.
  for (int first = member; first < op.steps; first += Op::team * Op::round) {
    Vec<T, Op::load_lanes> loaded[Op::round];
    HASTEN_UNROLL for (int i = 0; i < Op::round; ++i) loaded[i] =
        op.load_x(vec, min(first + i * Op::team, op.steps - 1));
    T partial[Op::lanes];
    FOR_LANES(Op::lanes) partial[l] = identity;
    HASTEN_UNROLL for (int i = 0; i < Op::round; ++i) {
      if (first + i * Op::team >= op.steps) continue;
      FOR_LANES(Op::load_lanes) partial[l % Op::lanes] = Combine::of(partial[l % Op::lanes], loaded[i][l]);
    }
    FOR_LANES(Op::lanes) totals[l] = Combine::of(totals[l], partial[l]);
  }

  if constexpr (Op::along) {
    totals[0] = team_reduce<Combine, Op::team>(totals[0]);
  } else if constexpr (Op::team > 1) {
    if (!reduce_across<Combine, teams, Op::threads>(totals)) return;
  }
  result.finish(op, member == 0 && wanted == vec, totals);
}

}  // namespace hasten
