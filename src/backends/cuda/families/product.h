#pragma once

#include "backends/cuda/emit/functions.h"
#include "backends/cuda/emit/site.h"

namespace hasten::cuda {

// A MatMul or a Conv as a batch of products of [m, k] by [n, k] transposed. A Conv's groups are its batches.
struct Product {
  explicit Product(ir::Value anchor);

  // Views of the operands: [batches, m, k] and [batches, n, k].
  ir::Value left() const;
  ir::Value right() const;

  ir::Value anchor;
  std::int64_t batches, m, n, k;
  // Columns come in groups of 32, for the sake of the epilogue (see kernels/tile.cuh).
  std::int64_t padded_n;
};

// Zeros after the end of the last axis, up to a multiple of `unit`.
ir::Value pad_last_axis(ir::Value x, std::int64_t unit);

// A right operand [batches, n, k] in the one layout that both main loops and every tile size read:
// [batches, 128 bytes of depth, 32 columns, 4 panels, 8 pieces of depth, 8 columns of the panel, 16 bytes].
ir::Value packed(ir::Value right, DataType type);

// Adds what kernels/tile.cuh needs. A thread has `rows` rows, and `spare_registers` for loads that it issues early.
void write_tile_epilogue(KernelWriter& writer, const Walk& walk, std::int64_t column_unit, std::int64_t rows,
                         std::int64_t spare_registers);
void write_product_epilogue(KernelWriter& writer, const Product& product, std::int64_t rows,
                            std::int64_t spare_registers);

// A Conv in one or two dimensions, seen as one in two.
struct PlanarConv {
  ir::Value image, weights;
  ir::Window window;
  Shape result;
};
PlanarConv planar(ir::Value conv);

}  // namespace hasten::cuda
