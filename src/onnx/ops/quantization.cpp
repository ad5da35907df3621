// Linear quantisation.
#include "onnx/ops/coded.h"
#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

// A scale or a zero point, ready to broadcast against `x`: one for the tensor, for each slice, or for each block.
Value spread_over(const OnnxNode& node, Value parameter, Value x) {
  if (parameter.count() == 1) return reshape(parameter, {});
  const std::int64_t axis = axis_index(node.integer("axis", 1), x.rank());
  const std::int64_t block = node.integer("block_size", 0);
  if (block <= 0) return along_axis(reshape(parameter, {x.size(axis)}), axis, x.rank());
  if (require_rank(parameter, x.rank()).size(axis) != ceil_div(x.size(axis), block)) {
    refuse("block_size {} does not fit the scale along axis {}", block, axis);
  }
  return broadcast(slice_axis(repeat_elements(parameter, axis, block), axis, 0, x.size(axis)), x.shape());
}

// The zero point is added after rounding, which decides where halves go.
Value quantize(const OnnxNode& node, Value steps, Value zero_point) {
  const DataType type = zero_point.type();
  const Value offset = cast(as_number(zero_point), widened(steps).type());
  if (is_coded(type) && !is_coded_integer(type)) return converted(node, widened(steps) + offset, type);
  return converted(node, saturate(unary(Op::Round, widened(steps)) + offset, type), type);
}

Value quantize_linear(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value scale = as_number(spread_over(node, node.input(1), x));
  const DataType precision = node.data_type("precision", is_float(scale.type()) ? scale.type() : DataType::F64);
  const Value zero_point = node.has_input(2) ? spread_over(node, node.input(2), x)
                                             : scalar(node.graph(), node.data_type("output_dtype", DataType::U8), 0);
  return quantize(node, cast(x, precision) / cast(scale, precision), zero_point);
}

Value dequantize_linear(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value scale = spread_over(node, node.input(1), x);
  const auto as_real = [&](Value value) { return cast(as_number(value), DataType::F32); };
  const Value steps = node.has_input(2) ? as_real(x) - as_real(spread_over(node, node.input(2), x)) : as_real(x);
  return cast(steps * as_real(scale), node.data_type("output_dtype", as_number(scale).type()));
}

Values dynamic_quantize_linear(const OnnxNode& node) {
  const Value x = node.input(0);
  const auto bound = [&](Op reduction, Op with_zero) {
    return binary(with_zero, reshape(reduce(reduction, x, sequence(0, x.rank())), {}), 0.0);
  };
  const Value low = bound(Op::ReduceMin, Op::Min);
  const Value span = bound(Op::ReduceMax, Op::Max) - low;
  const Value scale = select(binary(Op::Equal, span, 0.0), scalar_like(x, 1), span / 255.0);
  const Value zero_point = saturate(-low / scale, DataType::U8);
  return {quantize(node, x / scale, zero_point), scale, zero_point};
}

// A parameter of `x` that is a vector lies along `axis`.
Value parameter_along(Value parameter, Value x, std::int64_t axis) {
  if (parameter.count() == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along_axis(parameter, axis, x.rank()) : parameter;
}

// An input less its zero point, as i32 unless it is a coded float.
Value centred(const OnnxNode& node, std::size_t index, std::size_t zero_point, std::int64_t axis) {
  const Value given = as_number(node.input(index));
  const Value x = is_float(given.type()) ? given : cast(given, DataType::I32);
  if (!node.has_input(zero_point)) return x;
  return x - broadcast(parameter_along(cast(as_number(node.input(zero_point)), x.type()), x, axis), x.shape());
}

// Takes the sums of a QLinear operator, whose operands' scales lie along the given axes, to its output type.
Value requantize(const OnnxNode& node, Value sums, std::int64_t first_axis, std::int64_t second_axis) {
  const auto scale = [&](std::size_t index, std::int64_t axis) {
    return parameter_along(widened(node.input(index)), sums, axis);
  };
  const Value factor = scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis);
  return quantize(node, cast(sums, factor.type()) * factor, parameter_along(node.input(7), sums, first_axis));
}

Value mat_mul_integer(const OnnxNode& node) { return matrix_product(centred(node, 0, 2, -2), centred(node, 1, 3, -1)); }

Value qlinear_mat_mul(const OnnxNode& node) {
  return requantize(node, matrix_product(centred(node, 0, 2, -2), centred(node, 3, 5, -1)), -2, -1);
}

Value conv_integer(const OnnxNode& node) { return convolve(node, centred(node, 0, 2, 1), centred(node, 1, 3, 0), {}); }

Value qlinear_conv(const OnnxNode& node) {
  const auto bias = node.has_input(8) ? std::optional(node.input(8)) : std::nullopt;
  return requantize(node, convolve(node, centred(node, 0, 2, 1), centred(node, 3, 5, 0), bias), 1, 1);
}

constexpr Operator rows[] = {
    {"ConvInteger", 10, conv_integer, convolution_attributes},
    {"DequantizeLinear", 10, dequantize_linear, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
    {"MatMulInteger", 10, mat_mul_integer},
    {"QLinearConv", 10, qlinear_conv, convolution_attributes},
    {"QLinearMatMul", 10, qlinear_mat_mul},
    {"QuantizeLinear", 10, quantize_linear, "axis block_size output_dtype precision saturate"},
};

}  // namespace

std::span<const Operator> quantization_operators() { return rows; }

}  // namespace hasten::onnx
