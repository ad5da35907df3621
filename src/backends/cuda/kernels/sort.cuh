// One pass of a stable merge sort of each row's positions by their keys. One thread for each of op.count elements.
// Needs: in op.from, each run of op.run positions is sorted. The first pass has runs of 1, and no op.from.
// Gives: in op.to, each op.ways adjacent runs merged. A thread finds its place by counting, in each of those runs, the
// elements that go before its own, so no two threads write one place.
#pragma once

#include "chain.cuh"

namespace hasten {

template <typename Op, typename T>
HASTEN_INLINE bool sorts_before(T a, T b) {
  const T low = Op::descending ? b : a;
  const T high = Op::descending ? a : b;
  return low < high || (high != high && low == low);
}

template <typename Op>
HASTEN_INLINE void sort(const Op& op) {
  op.chain.start();
  op.chain.wait();
  const i64 element = static_cast<i64>(blockIdx.x) * Op::threads + threadIdx.x;
  if (element >= op.count) return;

  const int place = static_cast<int>(element) % op.length;
  const int row_start = static_cast<int>(element) - place;
  const auto position_at = [&](int at) -> int {
    if constexpr (Op::first_pass) {
      return at;
    } else {
      return static_cast<int>(op.from[row_start + at]);
    }
  };
  const int position = position_at(place);
  const auto key = op.keys[row_start + position];

  const int own_run = place / op.run;
  const int first_run = own_run - own_run % op.ways;
  const int end_run = min(first_run + op.ways, (op.length - 1) / op.run + 1);
  int target = first_run * op.run + place % op.run;
  for (int run = first_run; run < end_run; ++run) {
    if (run == own_run) continue;
    const int start = run * op.run;
    int low = 0;
    int high = min(op.run, op.length - start);
    while (low < high) {
      const int middle = low + (high - low) / 2;
      const auto other = op.keys[row_start + position_at(start + middle)];
      // Of equal keys, that of the earlier run goes first.
      if (run < own_run ? !sorts_before<Op>(key, other) : sorts_before<Op>(other, key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    target += low;
  }
  op.to[row_start + target] = position;
}

}  // namespace hasten
