#include "elements.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace hasten::cli {
namespace {

template <typename T>
T load(const Tensor& tensor, std::size_t index) {
  return static_cast<const T*>(tensor.data())[index];
}

// An f16's exponent and mantissa, moved to their places in an f32, are too small by this factor. Subnormals are too.
constexpr float f16_scale = 0x1p112F;

float from_f16(std::uint32_t bits) {
  const bool finite = (bits & 0x7C00) != 0x7C00;
  const std::uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
  return finite ? std::bit_cast<float>(moved) * f16_scale : std::bit_cast<float>(moved | 0x7F800000);
}

// The bits of a value that the type can hold, rounded towards zero.
std::uint64_t bits_of(float value, DataType type) {
  const auto bits = std::bit_cast<std::uint32_t>(type == DataType::F16 ? value / f16_scale : value);
  switch (type) {
    case DataType::F16: return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF);
    case DataType::BF16: return bits >> 16;
    case DataType::F64: return std::bit_cast<std::uint64_t>(double{value});
    default: return bits;
  }
}

}  // namespace

std::size_t count_of(const Tensor& tensor) { return tensor.bytes() / size_of(tensor.type()); }

double element_at(const Tensor& tensor, std::size_t index) {
  switch (tensor.type()) {
    case DataType::F32: return load<float>(tensor, index);
    case DataType::F16: return from_f16(load<std::uint16_t>(tensor, index));
    case DataType::BF16: return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(tensor, index)} << 16);
    case DataType::F64: return load<double>(tensor, index);
    case DataType::I8: return load<std::int8_t>(tensor, index);
    case DataType::I16: return load<std::int16_t>(tensor, index);
    case DataType::I32: return load<std::int32_t>(tensor, index);
    case DataType::I64: return static_cast<double>(load<std::int64_t>(tensor, index));
    case DataType::U16: return load<std::uint16_t>(tensor, index);
    case DataType::U32: return load<std::uint32_t>(tensor, index);
    case DataType::U64: return static_cast<double>(load<std::uint64_t>(tensor, index));
    default: break;  // A coded type shows its code.
  }
  return load<std::uint8_t>(tensor, index);
}

std::string format_element(const Tensor& tensor, std::size_t index) {
  if (tensor.type() == DataType::I64) return std::to_string(load<std::int64_t>(tensor, index));
  if (tensor.type() == DataType::U64) return std::to_string(load<std::uint64_t>(tensor, index));
  return fmt::format("{:.{}g}", element_at(tensor, index), is_float(tensor.type()) ? 6 : 10);
}

Tensor seeded_tensor(DataType type, const Shape& shape, std::mt19937& random) {
  Tensor tensor = Tensor::empty(type, shape);
  std::normal_distribution<float> normal(0, 0.5F);
  const std::size_t width = size_of(type);
  for (std::size_t offset = 0; offset < tensor.bytes(); offset += width) {
    const std::uint64_t bits = is_float(type) ? bits_of(normal(random), type) : 1;
    std::memcpy(static_cast<std::byte*>(tensor.data()) + offset, &bits, width);
  }
  return tensor;
}

Tensor poison_for(const Tensor& tensor) {
  Tensor poison = Tensor::empty(tensor.type(), tensor.shape());
  const auto* bytes = static_cast<const std::byte*>(tensor.data());
  std::transform(bytes, bytes + tensor.bytes(), static_cast<std::byte*>(poison.data()),
                 [](std::byte byte) { return ~byte; });
  return poison;
}

}  // namespace hasten::cli
