#include <Eigen/Core>

#include "eval/kernels.h"

namespace hasten::eval {
namespace {

template <typename T>
void multiply_as(ProductSizes sizes, Block<const std::byte> a, Block<const std::byte> b, Block<std::byte> c) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  const Eigen::Map<const Matrix, 0, Stride> left(reinterpret_cast<const T*>(a.data), sizes.rows, sizes.depth,
                                                 Stride(a.stride));
  const Eigen::Map<const Matrix, 0, Stride> right(reinterpret_cast<const T*>(b.data), sizes.depth, sizes.columns,
                                                  Stride(b.stride));
  Eigen::Map<Matrix, 0, Stride> result(reinterpret_cast<T*>(c.data), sizes.rows, sizes.columns, Stride(c.stride));
  // Each blocked product takes seconds to compile, and only f32 is common enough to earn one.
  if constexpr (std::is_same_v<T, float>) {
    result.noalias() = left * right;
  } else {
    result = left.lazyProduct(right);
  }
}

}  // namespace

void multiply(DataType type, ProductSizes sizes, Block<const std::byte> a, Block<const std::byte> b,
              Block<std::byte> c) {
  if (type == DataType::F32) return multiply_as<float>(sizes, a, b, c);
  if (type == DataType::F64) return multiply_as<double>(sizes, a, b, c);
  // Signed and unsigned products have the same bits.
  multiply_as<std::uint64_t>(sizes, a, b, c);
}

}  // namespace hasten::eval
