#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "hasten/types.h"

// Arithmetic on the four wide types, as the IR defines it: integers wrap, and NaN spreads.
namespace hasten::eval {

template <typename Visit>
void with_wide_type(DataType wide, const Visit& visit) {
  switch (wide) {
    case DataType::F32: return visit(float{});
    case DataType::F64: return visit(double{});
    case DataType::I64: return visit(std::int64_t{});
    default: return visit(std::uint64_t{});
  }
}

template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <typename T>
T sum(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T difference(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
T product(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// Written so that the comparison, whose outcome cannot be predicted, compiles to no branch.
template <typename T>
T least(T a, T b) {
  const T result = b < a ? b : a;
  return std::isnan(b) ? b : result;
}

template <typename T>
T greatest(T a, T b) {
  const T result = b > a ? b : a;
  return std::isnan(b) ? b : result;
}

}  // namespace hasten::eval
