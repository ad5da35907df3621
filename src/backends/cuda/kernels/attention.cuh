// Attention in one pass over the keys, with a running maximum and sum for each query (the FlashAttention method).
//
// A warp takes 16 queries. Keys and values pass through shared memory Op::keys at a time, in rows of 128 swizzled
// bytes, which both wgmma and ldmatrix read without conflicts. Op::hopper chooses between those two.
//
// Needs: f16 operands with contiguous, 16-byte aligned rows. op.depth and op.n, the sizes of a key and of a value, are
// multiples of 8 and at most Op::width. With no bias, op.scale is positive.
#pragma once

#include "mma.cuh"
#include "tile.cuh"
#if __CUDA_ARCH__ == 900
#include "wgmma.cuh"
#endif

namespace hasten {

// `Rows` rows of Op::width halves, as panels of at most 64 columns.
template <typename Op, int Rows>
struct SharedTile {
  static constexpr int bytes = Rows * 128 * ((Op::width + 63) / 64);
  u32 base;

  // A piece is 16 bytes.
  HASTEN_INLINE u32 at(int row, int piece) const {
    return base + (piece / 8 * Rows + row) * 128 + (piece % 8 ^ row % 8) * 16;
  }

  // Starts to copy rows from `first` on. What lies past `rows` or `columns` becomes zero.
  template <typename Source>
  HASTEN_INLINE void fill(int first, int rows, int columns, Source source) const {
    constexpr int pieces = Op::width / 8;
    constexpr int rows_at_once = Op::threads / pieces;
    const int piece = threadIdx.x % pieces;
    HASTEN_UNROLL for (int i = 0; i < (Rows + rows_at_once - 1) / rows_at_once; ++i) {
      const int row = i * rows_at_once + threadIdx.x / pieces;
      if (Rows % rows_at_once != 0 && row >= Rows) break;
      const bool inside = first + row < rows && piece * 8 < columns;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(at(row, piece)),
                   "l"(source(min(first + row, rows - 1), min(piece, columns / 8 - 1))), "r"(inside ? 16 : 0)
                   : "memory");
    }
  }
};

template <typename Op>
struct AttentionWarp {
  static constexpr int queries = Op::threads / 2;
  using Queries = SharedTile<Op, queries>;
  using Keys = SharedTile<Op, Op::keys>;

  Accumulators<1, 16, Op::width> out{};
  f32 scores[Op::keys / 2];
  u32 weights[Op::keys / 4];
  f32 peaks[2] = {-infinity(), -infinity()};
  f32 totals[2] = {};

  HASTEN_INLINE void score(Queries q, Keys k) {
    if constexpr (Op::hopper) {
#if __CUDA_ARCH__ == 900
      wgmma_fence();
      HASTEN_UNROLL for (int step = 0; step < Op::width / 16; ++step) {
        wgmma<Op::keys>(scores, swizzled_operand(q.at(threadIdx.x / 128 * 64, 2 * step)),
                        swizzled_operand(k.at(0, 2 * step)), step);
      }
      wgmma_commit();
      wgmma_wait<0>();
      pin(scores);
#endif
    } else {
      const int lane = threadIdx.x % 32;
      FOR_LANES(Op::keys / 2) scores[l] = 0;
      HASTEN_UNROLL for (int step = 0; step < Op::width / 16; ++step) {
        u32 a[4], b[4];
        load_matrices<false>(a, q.at(threadIdx.x / 32 * 16 + lane % 16, 2 * step + lane / 16));
        HASTEN_UNROLL for (int key = 0; key < Op::keys; key += 16) {
          load_matrices<false>(b, k.at(key + lane % 8 + lane / 16 * 8, 2 * step + lane / 8 % 2));
          FOR_LANES(2) mma<f16>(scores + key / 2 + 4 * l, a[0], a[1], a[2], a[3], b[2 * l], b[2 * l + 1]);
        }
      }
    }
  }

  // Turns scores into weights, and brings what has been summed so far to the new maximum.
  HASTEN_INLINE void weigh(const Op& op) {
    HASTEN_UNROLL for (int half = 0; half < 2; ++half) {
      const auto at = [&](int i) -> f32& { return scores[i / 2 * 4 + half * 2 + i % 2]; };
      f32 peak = peaks[half];
      FOR_LANES(Op::keys / 4) peak = fmaxf(peak, at(l));
      peak = warp_reduce<Greatest, 4>(peak);
      // While every key is hidden the weights must be 0, and not NaN.
      const f32 base = peak == -infinity() ? 0.0f : peak;
      // A bias can be near the largest float, so there the subtraction must come first.
      const f32 rate = Op::biased ? log2_e : op.scale * log2_e;
      const auto weight_of = [&](f32 x) {
        return quick_exp2(Op::biased ? (x - base) * rate : fmaf(x, rate, -base * rate));
      };
      const f32 fade = weight_of(peaks[half]);
      peaks[half] = peak;
      totals[half] *= fade;
      FOR_LANES(Op::width / 4) out.sums[0][l / 2 * 4 + half * 2 + l % 2] *= fade;
      FOR_LANES(Op::keys / 4) totals[half] += at(l) = weight_of(at(l));
    }
    FOR_LANES(Op::keys / 4) weights[l] = f16::pack(scores[2 * l], scores[2 * l + 1]);
  }

  HASTEN_INLINE void gather(Keys v) {
    if constexpr (Op::hopper) {
#if __CUDA_ARCH__ == 900
      constexpr int panel = Op::width < 64 ? Op::width : 64;
      pin(out.sums[0]);
      wgmma_fence();
      HASTEN_UNROLL for (int key = 0; key < Op::keys; key += 16) {
        HASTEN_UNROLL for (int column = 0; column < Op::width; column += panel) {
          wgmma_from_registers<panel>(out.sums[0] + column / 2, weights + key / 4,
                                      swizzled_operand(v.at(key, column / 8)));
        }
      }
      wgmma_commit();
      wgmma_wait<0>();
      pin(out.sums[0]);
#endif
    } else {
      const int lane = threadIdx.x % 32;
      HASTEN_UNROLL for (int key = 0; key < Op::keys; key += 16) {
        const u32* a = weights + key / 4;
        HASTEN_UNROLL for (int column = 0; column < Op::width; column += 16) {
          u32 b[4];
          load_matrices<true>(b, v.at(key + lane % 16, column / 8 + lane / 16));
          FOR_LANES(2) mma<f16>(out.sums[0] + column / 2 + 4 * l, a[0], a[1], a[2], a[3], b[2 * l], b[2 * l + 1]);
        }
      }
    }
  }

  // Divides by the totals, and trades columns within each four threads so that each holds octets.
  HASTEN_INLINE void conclude() {
    HASTEN_UNROLL for (int half = 0; half < 2; ++half) {
      const f32 total = warp_reduce<Sum, 4>(totals[half]);
      const f32 scale = __fdividef(1.0f, total);
      HASTEN_UNROLL for (int i = 0; i < Op::width / 16; ++i) {
        f32* four = out.sums[0] + i / 2 * 16 + half * 2 + i % 2;
        FOR_LANES(4) four[4 * l] = Op::zero_nan && !(total > 0) ? 0.0f : four[4 * l] * scale;
        HASTEN_UNROLL for (int bit = 1; bit < 4; bit *= 2) {
          const bool upper = threadIdx.x & bit;
          FOR_LANES(2) {
            f32& low = four[4 * (bit == 1 ? 2 * l : l)];
            f32& high = (&low)[4 * bit];
            const f32 received = __shfl_xor_sync(~0u, upper ? low : high, bit);
            low = upper ? received : low;
            high = upper ? high : received;
          }
        }
      }
    }
  }
};

template <typename Op>
HASTEN_INLINE void attention(const Op& op) {
  using Warp = AttentionWarp<Op>;
  using Keys = typename Warp::Keys;
  extern __shared__ __align__(1024) char memory[];
  op.chain.start();
  const int head = op.head_of(blockIdx.x);
  const int first_query = op.tile_of(blockIdx.x) * Warp::queries;
  const int warp_row = first_query + threadIdx.x / 32 * 16;
  const typename Warp::Queries q{shared_address(memory)};
  // Two stages, each of keys and then values.
  const auto k_of = [&](int stage) { return Keys{q.base + Warp::Queries::bytes + stage * 2 * Keys::bytes}; };
  const auto v_of = [&](int stage) { return Keys{k_of(stage).base + Keys::bytes}; };
  const auto fill = [&](int stage, int first) {
    k_of(stage).fill(first, op.length, op.depth, [&](int row, int piece) { return op.k_at(head, row, piece); });
    v_of(stage).fill(first, op.length, op.n, [&](int row, int piece) { return op.v_at(head, row, piece); });
  };
  op.chain.wait();
  q.fill(first_query, op.m, op.depth, [&](int row, int piece) { return op.q_at(head, row, piece); });
  fill(0, 0);

  Warp warp;
  _Pragma("unroll 1") for (int first = 0, stage = 0; first < op.length; first += Op::keys, stage ^= 1) {
    const auto key_of = [&](int i) -> int { return first + i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; };
    f32 bias[Op::keys / 2];
    if constexpr (Op::biased) {
      HASTEN_UNROLL for (int i = 0; i < Op::keys / 2; i += Op::bias_lanes) {
        const int row = min(warp_row + decltype(warp.out)::row_of(i / 2 % 2), op.m - 1);
        const auto loaded = op.load_bias(head, row, quotient(min(key_of(i), op.length - 1), Op::bias_lanes));
        FOR_LANES(Op::bias_lanes) bias[i + l] = loaded[l];
      }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    if constexpr (Op::hopper) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (first + Op::keys < op.length) fill(stage ^ 1, first + Op::keys);

    warp.score(q, k_of(stage));
    if constexpr (Op::biased) FOR_LANES(Op::keys / 2) warp.scores[l] = fmaf(warp.scores[l], op.scale, bias[l]);
    if (first + Op::keys > op.length) {
      FOR_LANES(Op::keys / 2) if (key_of(l) >= op.length) warp.scores[l] = -infinity();
    }
    warp.weigh(op);
    warp.gather(v_of(stage));
  }

  TileEpilogue<Op, decltype(warp.out)> epilogue;
  epilogue.begin(op, head, warp_row, 0);
  warp.conclude();
  epilogue.finish(op, warp.out);
}

}  // namespace hasten
