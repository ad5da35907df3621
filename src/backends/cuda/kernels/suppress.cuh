// Greedy suppression of overlapping boxes. One block for each row of op.length boxes.
// All threads walk the row together. At each box that is still kept, they share out the later ones, and strike those
// that it overlaps. A step writes only behind the box that it is at, so a thread that lags reads what the others did.
#pragma once

#include "chain.cuh"

namespace hasten {

// Products are rounded before they are added, as on the host, so that a ratio at the threshold falls the same way.
HASTEN_INLINE f32 area_of(const Vec<f32, 4>& box) { return __fmul_rn(box[2] - box[0], box[3] - box[1]); }

HASTEN_INLINE bool overlaps(const Vec<f32, 4>& a, const Vec<f32, 4>& b, f32 threshold) {
  const f32 height = fminf(a[2], b[2]) - fmaxf(a[0], b[0]);
  const f32 width = fminf(a[3], b[3]) - fmaxf(a[1], b[1]);
  const f32 shared = __fmul_rn(height, width);
  return height > 0 && width > 0 && __fdiv_rn(shared, area_of(a) + area_of(b) - shared) > threshold;
}

template <typename Op>
HASTEN_INLINE void suppress(const Op& op) {
  op.chain.start();
  op.chain.wait();
  const i64 row_start = static_cast<i64>(blockIdx.x) * op.length;
  const f32* boxes = op.boxes + 4 * row_start;
  bool* kept = op.kept + row_start;
  const i64 asked = op.counts[blockIdx.x];
  const int count = asked < 0 ? 0 : asked > op.length ? op.length : static_cast<int>(asked);

  for (int index = threadIdx.x; index < op.length; index += Op::threads) kept[index] = index < count;
  __syncthreads();
  for (int index = 0, room = op.most; index < count && room > 0; ++index) {
    if (!kept[index]) continue;
    --room;
    const Vec<f32, 4> box = load<4>(boxes + 4 * index);
    for (int later = index + 1 + threadIdx.x; later < count; later += Op::threads) {
      if (room == 0 || overlaps(box, load<4>(boxes + 4 * later), op.threshold)) kept[later] = false;
    }
    __syncthreads();
  }
}

}  // namespace hasten
