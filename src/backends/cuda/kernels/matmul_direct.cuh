// Matrix products and convolutions on mma.sync, for sm_80 and newer, in f16 or f32.
//
// Operands go from the generated loaders straight to registers, so any view or elementwise work fuses into them, and a
// small product costs one trip to memory. A sum may take its terms in any order, so each thread takes 16 adjacent bytes
// of depth from both operands. A step is the 64 bytes that four threads take.
//
// Needs: op.load_a and op.load_b give zeros from the depth's end to the end of step op.steps - 1.
#pragma once

#include "mma.cuh"
#include "tile.cuh"

namespace hasten {

template <typename Op>
struct DirectWarp {
  using T = typename Op::Operand;
  using Tile = Accumulators<Op::strips, 16, Op::columns>;
  static constexpr int panels = Op::columns / 8;

  Tile tile{};
  Tile corrections{};  // Only f32 has them.
  uint4 a[Op::round][Tile::rows];
  uint4 b[Op::round][panels];

  HASTEN_INLINE void multiply(int slot) {
    const uint4(&left)[Tile::rows] = a[slot];
    HASTEN_UNROLL for (int strip = 0; strip < Op::strips; ++strip) {
      const u32 upper[] = {left[2 * strip].x, left[2 * strip].y, left[2 * strip].z, left[2 * strip].w};
      const u32 lower[] = {left[2 * strip + 1].x, left[2 * strip + 1].y, left[2 * strip + 1].z, left[2 * strip + 1].w};
      HASTEN_UNROLL for (int panel = 0; panel < panels; ++panel) {
        const u32 right[] = {b[slot][panel].x, b[slot][panel].y, b[slot][panel].z, b[slot][panel].w};
        f32* sums = tile.sums[strip] + 4 * panel;
        if constexpr (sizeof(T) == 2) {
          mma<T>(sums, upper[0], lower[0], upper[1], lower[1], right[0], right[1]);
          mma<T>(sums, upper[2], lower[2], upper[3], lower[3], right[2], right[3]);
        } else {
          // Tensor cores truncate as they add, so the main sum is kept outside them.
          f32 main[4] = {};
          f32* correction = corrections.sums[strip] + 4 * panel;
          HASTEN_UNROLL for (int k = 0; k < 4; k += 2) {
            const auto a0 = Tf32Parts::of(upper[k]), a1 = Tf32Parts::of(lower[k]);
            const auto a2 = Tf32Parts::of(upper[k + 1]), a3 = Tf32Parts::of(lower[k + 1]);
            const auto b0 = Tf32Parts::of(right[k]), b1 = Tf32Parts::of(right[k + 1]);
            mma<T>(correction, a0.low, a1.low, a2.low, a3.low, b0.high, b1.high);
            mma<T>(main, a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
            mma<T>(correction, a0.high, a1.high, a2.high, a3.high, b0.low, b1.low);
          }
          FOR_LANES(4) sums[l] += main[l];
        }
      }
    }
  }

  HASTEN_INLINE void correct() {
    if constexpr (sizeof(T) == 4) {
      HASTEN_UNROLL for (int strip = 0; strip < Op::strips; ++strip) {
        FOR_LANES(Op::columns / 2) tile.sums[strip][l] = corrected(tile.sums[strip][l], corrections.sums[strip][l]);
      }
    }
  }
};

// A block is either Op::split warps that share out the depth of one tile, or warps with a tile each.
template <typename Op>
HASTEN_INLINE void matmul_direct(const Op& op) {
  using Warp = DirectWarp<Op>;
  using Tile = typename Warp::Tile;
  op.chain.start();
  const int lane = threadIdx.x % 32;
  const int part = Op::split > 1 ? threadIdx.x / 32 : 0;
  const int tile_index = Op::split > 1 ? blockIdx.x : blockIdx.x * (Op::threads / 32) + threadIdx.x / 32;
  if (tile_index >= op.tiles) return;
  const int batch = op.batch_of(tile_index);
  const int row = op.tile_row_of(tile_index) * Op::strips * 16;
  // The last tile overlaps its neighbour, so that it reads no weights past the end.
  const int column = min(op.tile_column_of(tile_index) * Op::columns, op.padded_n - Op::columns);

  Warp warp;
  const auto step_of = [&](int first, int slot) { return min(first + slot * Op::split, op.steps - 1); };
  const auto load_a = [&](int first, int slot) {
    HASTEN_UNROLL for (int i = 0; i < Tile::rows; ++i) {
      const int at = min(row + Tile::row_of(i), op.m - 1);
      warp.a[slot % Op::round][i] = bit_cast<uint4>(op.load_a(batch, at, step_of(first, slot) * 4 + lane % 4));
    }
  };
  const auto load_b = [&](int first, int slot) {
    const int step = step_of(first, slot);
    HASTEN_UNROLL for (int i = 0; i < Warp::panels; ++i) {
      warp.b[slot % Op::round][i] =
          bit_cast<uint4>(op.load_b(batch, step / 2, column / 32 + i / 4, i % 4, step % 2 * 4 + lane % 4, lane / 4));
    }
  };

  if (!Op::constant_b) op.chain.wait();
  HASTEN_UNROLL for (int slot = 0; slot < Op::round; ++slot) load_b(part, slot);
  if (Op::constant_b) op.chain.wait();
  HASTEN_UNROLL for (int slot = 0; slot < Op::round; ++slot) load_a(part, slot);

  constexpr int shares = (Tile::octets + Op::split - 1) / Op::split;
  TileEpilogue<Op, Tile> whole;
  SplitEpilogue<Op, Op::split> mine[shares];
  if constexpr (Op::split == 1) {
    whole.begin(op, batch, row, column);
  } else {
    HASTEN_UNROLL for (int share = 0; share < shares; ++share) {
      const int index = part + share * Op::split;
      if (index < Tile::octets)
        mine[share].begin(op, batch, row + Tile::row_of(index), column / 8 + Tile::octet_of(index));
    }
  }

  int first = part;
  if constexpr (!Op::one_round) {
    for (; first + Op::round * Op::split < op.steps; first += Op::round * Op::split) {
      HASTEN_UNROLL for (int slot = 0; slot < Op::round; ++slot) {
        warp.multiply(slot);
        load_b(first, slot + Op::round);
        load_a(first, slot + Op::round);
      }
    }
  }
  HASTEN_UNROLL for (int slot = 0; slot < Op::round; ++slot) {
    if (first + slot * Op::split < op.steps) warp.multiply(slot);
  }
  warp.correct();

  if constexpr (Op::split == 1) {
    whole.finish(op, warp.tile);
  } else {
    __shared__ Parcel parcels[Tile::octets][Op::split];
    HASTEN_UNROLL for (int index = 0; index < Tile::octets; ++index) {
      f32 v[8];
      warp.tile.read(index, v);
      FOR_LANES(2) parcels[index][part].halves[l][lane] = {v[4 * l], v[4 * l + 1], v[4 * l + 2], v[4 * l + 3]};
    }
    __syncthreads();
    HASTEN_UNROLL for (int share = 0; share < shares; ++share) {
      const int index = part + share * Op::split;
      if (index < Tile::octets) mine[share].finish(op, parcels[index]);
    }
  }
}

}  // namespace hasten
