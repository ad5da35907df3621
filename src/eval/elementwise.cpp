#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "base/fail.h"
#include "eval/kernels.h"
#include "eval/scalar.h"
#include "ir/elements.h"

namespace hasten::eval {
namespace {

using ir::Op;

// Up to three operands in their wide type, small enough to stay in the first-level cache. Results replace the first.
template <typename T>
struct Chunk {
  static constexpr std::int64_t capacity = 1024;

  std::array<std::array<T, capacity>, 3> lanes;
  std::int64_t count;

  template <typename Function>
  void map(const Function& function) {
    for (std::int64_t index = 0; index < count; ++index) {
      if constexpr (std::is_invocable_v<Function, T>) {
        lanes[0][index] = static_cast<T>(function(lanes[0][index]));
      } else if constexpr (std::is_invocable_v<Function, T, T>) {
        lanes[0][index] = static_cast<T>(function(lanes[0][index], lanes[1][index]));
      } else {
        lanes[0][index] = function(lanes[0][index], lanes[1][index], lanes[2][index]);
      }
    }
  }
};

template <std::floating_point T>
void apply_by_kind(Op op, Chunk<T>& chunk) {
  switch (op) {
    case Op::Neg: return chunk.map([](T x) { return -x; });
    case Op::Abs: return chunk.map([](T x) { return std::abs(x); });
    case Op::Sign: return chunk.map([](T x) { return x == 0 || std::isnan(x) ? x : std::copysign(T{1}, x); });
    case Op::Floor: return chunk.map([](T x) { return std::floor(x); });
    case Op::Ceil: return chunk.map([](T x) { return std::ceil(x); });
    case Op::Round: return chunk.map([](T x) { return std::nearbyint(x); });
    case Op::Sqrt: return chunk.map([](T x) { return std::sqrt(x); });
    case Op::Exp: return chunk.map([](T x) { return std::exp(x); });
    case Op::Log: return chunk.map([](T x) { return std::log(x); });
    case Op::Sin: return chunk.map([](T x) { return std::sin(x); });
    case Op::Cos: return chunk.map([](T x) { return std::cos(x); });
    case Op::Atan: return chunk.map([](T x) { return std::atan(x); });
    case Op::Tanh: return chunk.map([](T x) { return std::tanh(x); });
    case Op::Erf: return chunk.map([](T x) { return std::erf(x); });
    case Op::Sigmoid: return chunk.map([](T x) { return 1 / (1 + std::exp(-x)); });
    case Op::Gelu: return chunk.map([](T x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<T>)); });
    case Op::IsNan: return chunk.map([](T x) { return std::isnan(x); });
    case Op::Div: return chunk.map([](T a, T b) { return a / b; });
    case Op::Rem: return chunk.map([](T a, T b) { return std::fmod(a, b); });
    case Op::Pow: return chunk.map([](T a, T b) { return std::pow(a, b); });
    default: fail(ErrorCode::Internal, "{} is not defined for floats", name_of(op));
  }
}

template <std::integral T>
bool is_negative(T x) {
  return std::is_signed_v<T> && static_cast<std::int64_t>(x) < 0;
}

// Dividing the least integer by -1 traps.
template <std::integral T>
bool is_minus_one(T x) {
  return is_negative(x) && x == static_cast<T>(-1);
}

template <std::integral T>
T integer_quotient(T a, T b) {
  if (b == 0) return 0;
  return is_minus_one(b) ? difference(T{0}, a) : a / b;
}

template <std::integral T>
T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && !is_minus_one(base)) return 0;
  T result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits /= 2, base = product(base, base)) {
    if (bits % 2 == 1) result = product(result, base);
  }
  return result;
}

template <std::integral T>
void apply_by_kind(Op op, Chunk<T>& chunk) {
  switch (op) {
    case Op::Neg: return chunk.map([](T x) { return difference(T{0}, x); });
    case Op::Abs: return chunk.map([](T x) { return is_negative(x) ? difference(T{0}, x) : x; });
    case Op::Sign: return chunk.map([](T x) { return is_negative(x) ? static_cast<T>(-1) : static_cast<T>(x != 0); });
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return;
    case Op::Not: return chunk.map([](T x) { return ~x; });
    case Op::Div: return chunk.map([](T a, T b) { return integer_quotient(a, b); });
    case Op::Rem: return chunk.map([](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Op::Pow: return chunk.map([](T a, T b) { return integer_power(a, b); });
    case Op::And: return chunk.map([](T a, T b) { return a & b; });
    case Op::Or: return chunk.map([](T a, T b) { return a | b; });
    case Op::Xor: return chunk.map([](T a, T b) { return a ^ b; });
    default: fail(ErrorCode::Internal, "{} is not defined for integers", name_of(op));
  }
}

template <typename T>
void apply_op(const ir::Node& node, Chunk<T>& chunk) {
  if (node.op == Op::Not && node.type == DataType::Bool) return chunk.map([](T x) { return x == 0; });
  switch (node.op) {
    case Op::Add: return chunk.map([](T a, T b) { return sum(a, b); });
    case Op::Sub: return chunk.map([](T a, T b) { return difference(a, b); });
    case Op::Mul: return chunk.map([](T a, T b) { return product(a, b); });
    case Op::Min: return chunk.map([](T a, T b) { return least(a, b); });
    case Op::Max: return chunk.map([](T a, T b) { return greatest(a, b); });
    case Op::Equal: return chunk.map([](T a, T b) { return a == b; });
    case Op::Less: return chunk.map([](T a, T b) { return a < b; });
    case Op::LessEqual: return chunk.map([](T a, T b) { return a <= b; });
    case Op::Select: return chunk.map([](T condition, T a, T b) { return condition != 0 ? a : b; });
    default: return apply_by_kind(node.op, chunk);
  }
}

// Reading a transposed view in order would miss the cache at every element.
Reader in_order_reader(const View& view, int threads) {
  constexpr std::int64_t near = 8;
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] > 1) return Reader(std::abs(view.strides[axis]) > near ? densified(view, threads) : view);
  }
  return Reader(view);
}

}  // namespace

View converted(const View& x, DataType type, int threads) {
  if (x.type == type) return densified(x, threads);
  const Output output(type, x.shape);
  const Reader reader = in_order_reader(x, threads);
  parallel_ranges(x.count(), 1, threads, [&](std::int64_t begin, std::int64_t end) {
    reader.read(begin, end - begin, type, output.at(begin));
  });
  return output.view;
}

View run_elementwise(const ir::Node& node, Operands operands, int threads) {
  if (node.op == Op::Cast) return converted(operands[0], node.type, threads);
  if (node.op == Op::Bitcast) return {node.type, node.shape, operands[0].strides, operands[0].data};
  std::vector<Reader> readers;
  for (const View& operand : operands) readers.push_back(in_order_reader(operand, threads));
  const DataType wide = ir::wide_type(operands.back().type);
  const Output output(node.type, node.shape);
  parallel_ranges(output.view.count(), 1, threads, [&](std::int64_t begin, std::int64_t end) {
    with_wide_type(wide, [&]<typename T>(T) {
      Chunk<T> chunk;
      for (std::int64_t first = begin; first < end; first += chunk.count) {
        chunk.count = std::min(Chunk<T>::capacity, end - first);
        for (std::size_t lane = 0; lane < readers.size(); ++lane)
          readers[lane].read(first, chunk.count, wide, chunk.lanes[lane].data());
        apply_op(node, chunk);
        ir::convert(wide, chunk.lanes[0].data(), node.type, output.at(first), chunk.count);
      }
    });
  });
  return output.view;
}

}  // namespace hasten::eval
