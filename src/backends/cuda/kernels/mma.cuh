// Tensor-core instructions of sm_80 and everything newer.
#pragma once

#include "vector.cuh"

namespace hasten {

// d[16x8] += a[16x16] b[16x8] in f16, or with half the depth in tf32. The operands' words lie alike in both.
template <typename T>
HASTEN_INLINE void mma(f32* d, u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1) {
#define HASTEN_MMA(shape, type)                               \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "             \
      "{%8, %9}, {%0, %1, %2, %3};"                           \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])        \
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))
  if constexpr (sizeof(T) == 2) {
    HASTEN_MMA("m16n8k16", "f16");
  } else {
    HASTEN_MMA("m16n8k8", "tf32");
  }
#undef HASTEN_MMA
}

// An f32 as the sum of two tf32 numbers. Three products of such parts keep f32's accuracy.
struct Tf32Parts {
  u32 high, low;

  static HASTEN_INLINE Tf32Parts of(u32 bits) {
    const f32 x = __uint_as_float(bits);
    // Rounding, as truncation would bias every product. The largest numbers would round to infinity.
    const u32 high = (fabsf(x) < 3e38f ? bits + 0x1000u : bits) & 0xffffe000u;
    return {high, __float_as_uint(x - __uint_as_float(high))};
  }
};

// The product of the high parts, with its correction. An infinite operand has a NaN for its low part.
HASTEN_INLINE f32 corrected(f32 main, f32 correction) { return isfinite(main) ? main + correction : main; }

template <bool Transposed>
HASTEN_INLINE void load_matrices(u32 (&words)[4], u32 address) {
#define HASTEN_LDMATRIX(form)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
               : "r"(address)                                                             \
               : "memory")
  if constexpr (Transposed) {
    HASTEN_LDMATRIX(".trans");
  } else {
    HASTEN_LDMATRIX("");
  }
#undef HASTEN_LDMATRIX
}

}  // namespace hasten
