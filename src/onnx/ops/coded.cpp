// Conversions to and from the types of 8 bits or fewer, as arithmetic on their codes.
#include "onnx/ops/coded.h"

#include <array>
#include <cmath>

#include "eval/evaluate.h"
#include "onnx/element_types.h"
#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

// A float with a sign, subnormals, and codes that ascend with its magnitude.
struct Format {
  int mantissa_bits, bias;
  // Codes.
  int greatest, sign, nan, overflow;

  // Then a zero has no sign.
  bool nan_is_negative_zero() const { return nan == sign; }
};

Format format_of(DataType type) {
  switch (type) {
    case DataType::F8E4M3FN: return {3, 7, 0x7E, 0x80, 0x7F, 0x7F};
    case DataType::F8E4M3FNUZ: return {3, 8, 0x7F, 0x80, 0x80, 0x80};
    case DataType::F8E5M2: return {2, 15, 0x7B, 0x80, 0x7E, 0x7C};
    case DataType::F8E5M2FNUZ: return {2, 16, 0x7F, 0x80, 0x80, 0x80};
    // It has no NaN, and ml_dtypes takes -0 for one.
    default: return {1, 1, 0x7, 0x8, -1, 0x7};
  }
}

double value_of_code(DataType type, int code) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  if (type == DataType::F8E8M0) return code == 0xFF ? nan : std::ldexp(1.0, code - 127);
  const Format format = format_of(type);
  const int magnitude = code & (format.sign - 1);
  const double sign = (code & format.sign) != 0 ? -1 : 1;
  if (code == format.nan) return nan;
  if (magnitude > format.greatest)
    return magnitude == format.overflow && format.overflow != format.nan ? sign * infinity : nan;
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  return sign * std::ldexp(magnitude - ((exponent - 1) << format.mantissa_bits),
                           exponent - format.bias - format.mantissa_bits);
}

// Gives f32 or i32.
Value decoded(Value x) {
  const DataType type = x.type();
  const Value code = bitcast(x, DataType::U8);
  if (is_coded_integer(type)) {
    const double offset = -lowest(type);
    return cast(binary(Op::Xor, binary(Op::And, code, (1 << bits_of(type)) - 1), offset), DataType::I32) - offset;
  }
  std::array<double, 256> values{};
  for (int each = 0; each < std::ssize(values); ++each) values[each] = value_of_code(type, each);
  const Value table = constant(*x.graph, eval::from_doubles(DataType::F32, {std::ssize(values)}, values));
  return gather(table, cast(code, DataType::I64), 0);
}

// A positive, normal f64 as its exponent, and that power of two.
std::pair<Value, Value> binade_of(Value x) {
  const Value field = bitcast(x, DataType::I64) / 0x1p52;
  return {cast(field, DataType::F64) - 1023.0, bitcast(field * 0x1p52, DataType::F64)};
}

Value float_code(const OnnxNode& node, Value x, DataType type) {
  const Format format = format_of(type);
  const double steps = 1 << format.mantissa_bits;
  const Value magnitude = binary(Op::Min, abs(x), 0x1p64);
  const auto [exponent, power] = binade_of(binary(Op::Max, magnitude, std::ldexp(1.0, 1 - format.bias)));
  // A mantissa that rounds up to the next power of two carries into the exponent by itself.
  Value code = (exponent + (format.bias - 1)) * steps + unary(Op::Round, magnitude / power * steps);
  const auto number = [&](int value) { return scalar_like(x, value); };
  code = select(less(number(format.greatest), code),
                number(node.flag("saturate", true) ? format.greatest : format.overflow), code);
  Value lost = unary(Op::IsNan, x);
  if (format.nan_is_negative_zero() && node.opset() < 24)
    lost = binary(Op::Or, lost, binary(Op::Equal, abs(x), infinity));
  code = cast(select(lost, number(format.nan < 0 ? format.sign : format.nan), code), DataType::U8);

  Value negative = is_negative(bitcast(x, DataType::I64));
  if (format.nan_is_negative_zero()) negative = both(negative, cast(code, DataType::Bool));
  return select(negative, binary(Op::Or, code, format.sign), code);
}

Value exponent_code(const OnnxNode& node, Value x) {
  constexpr double nan = 0xFF;
  const Value magnitude = clamp(abs(x), 0x1p-200, 0x1p200);
  const auto [exponent, power] = binade_of(magnitude);
  const std::string_view mode = node.choice("round_mode", {"up", "down", "nearest"});
  Value code = exponent + 127.0;
  if (mode != "down")
    code = code + cast(mode == "up" ? less(power, magnitude) : less_equal(power * 1.5, magnitude), DataType::F64);
  const Value nearest = clamp(code, 0, nan - 1);
  const Value lost = node.flag("saturate", true)
                         ? unary(Op::IsNan, x)
                         : binary(Op::Or, unary(Op::IsNan, x), unary(Op::Not, equal(code, nearest)));
  return cast(select(lost, scalar_like(x, nan), nearest), DataType::U8);
}

}  // namespace

Value as_number(Value x) { return is_coded(x.type()) ? decoded(x) : x; }

Value converted(const OnnxNode& node, Value x, DataType type) {
  if (x.type() == type) return x;
  x = as_number(x);
  if (!is_coded(type)) return cast(x, type);
  if (is_coded_integer(type))
    return bitcast(cast(binary(Op::And, cast(x, DataType::I64), (1 << bits_of(type)) - 1), DataType::U8), type);
  x = cast(x, DataType::F64);
  return bitcast(type == DataType::F8E8M0 ? exponent_code(node, x) : float_code(node, x, type), type);
}

}  // namespace hasten::onnx
