#pragma once

#include <span>

#include "eval/view.h"

// One function for each family of ops. The result of a node is never empty here.
namespace hasten::eval {

using Operands = std::span<const View>;

View run_elementwise(const ir::Node& node, Operands operands, int threads);
View run_reduction(const ir::Node& node, const View& x, int threads);
View run_pad(const View& x, const View& fill, const ir::Padding& padding, int threads);
View run_concat(const ir::Node& node, Operands parts, int threads);
View run_gather(const ir::Node& node, const View& data, const View& indices, int threads);
View run_sort(const ir::Node& node, const View& x, int threads);
View run_scatter(const ir::Node& node, Operands operands, int threads);
View run_suppress(const ir::Node& node, const View& boxes, const View& counts, int threads);
View run_matmul(const ir::Node& node, const View& a, const View& b, int threads);
View run_conv(const ir::Node& node, const View& x, const View& weights, int threads);
// Softmax and Normalize.
View run_row_composite(const ir::Node& node, const View& x, int threads);
View run_attention(const ir::Node& node, Operands operands, int threads);

// The elements of `x` as `type`, dense and aligned.
View converted(const View& x, DataType type, int threads);

// A row-major block, whose rows are `stride` elements apart.
template <typename Byte>
struct Block {
  Byte* data;
  std::int64_t stride;
};

struct ProductSizes {
  std::int64_t rows, columns, depth;
};

// c = a b, on one thread, in a wide type.
void multiply(DataType type, ProductSizes sizes, Block<const std::byte> a, Block<const std::byte> b,
              Block<std::byte> c);

}  // namespace hasten::eval
