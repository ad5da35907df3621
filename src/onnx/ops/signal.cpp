// Fourier transforms, as matrix products. They are in f64, because quiet bins are small differences of large sums.
#include <cmath>
#include <numbers>

#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

// A longer transform is split in two, so that its matrix stays small.
constexpr std::int64_t longest_direct = 512;

struct Complex {
  Value real, imaginary;

  template <typename Function>
  Complex each(const Function& function) const {
    return {function(real), function(imaginary)};
  }
};

// From a last axis of 1 or 2.
Complex as_complex(Value x) {
  if (require_min_rank(x, 2).size(-1) != 1 && x.size(-1) != 2) refuse("the last axis must have size 1 or 2");
  const Value real = cast(pick(x, -1, 0), DataType::F64);
  return {real, x.size(-1) == 2 ? cast(pick(x, -1, 1), DataType::F64) : splat(*x.graph, real.type(), real.shape(), 0)};
}

// [rows, columns] of exp(sign 2 pi i row column / period).
Complex turns(ir::Graph& graph, std::int64_t rows, std::int64_t columns, std::int64_t period, double sign) {
  const Value steps = binary(Op::Rem, insert_axis(iota(graph, rows), 1) * iota(graph, columns), period);
  const Value angle = cast(steps, DataType::F64) * (sign * 2 * std::numbers::pi / period);
  return {unary(Op::Cos, angle), unary(Op::Sin, angle)};
}

Complex times(const Complex& a, const Complex& b, Value (*multiply)(Value, Value)) {
  if (splat_value(a.imaginary) == 0.0) return {multiply(a.real, b.real), multiply(a.real, b.imaginary)};
  return {multiply(a.real, b.real) - multiply(a.imaginary, b.imaginary),
          multiply(a.real, b.imaginary) + multiply(a.imaginary, b.real)};
}

// The first `bins` frequencies of the last axis.
Complex transform(Complex x, std::int64_t bins, double sign) {
  ir::Graph& graph = *x.real.graph;
  const std::int64_t length = x.real.size(-1);
  if (length == 0) refuse("the length of the transform is 0");
  auto factor = static_cast<std::int64_t>(length > longest_direct ? std::sqrt(length) : 1);
  while (length % factor != 0) --factor;
  if (factor == 1) return times(x, turns(graph, length, bins, length, sign), matrix_product);

  const std::int64_t other = length / factor;
  const std::int64_t axis = x.real.rank() - 1;
  x = x.each([&](Value part) { return swap_last_axes(reshape_axes(part, axis, axis + 1, {factor, other})); });
  x = times(transform(x, factor, sign), turns(graph, other, factor, length, sign),
            [](Value a, Value b) { return a * b; });
  x = transform(x.each(ir::swap_last_axes), other, sign);
  return x.each([&](Value part) { return slice_axis(merge_axes(swap_last_axes(part), axis, axis + 2), -1, 0, bins); });
}

Value resized(Value x, std::int64_t length) { return pad_axis(x, -1, 0, element_count({length}) - x.size(-1), 0); }

Value fourier(const OnnxNode& node) {
  const Value input = node.input(0);
  const std::int64_t asked = node.has_input(2) ? node.known_int(2) : node.integer("axis", node.opset() < 20 ? 1 : -2);
  const std::int64_t axis = axis_index(asked, input.rank());
  Complex x = as_complex(input).each([&](Value part) { return move_axis(part, axis, -1); });
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const std::int64_t given = x.real.size(-1);
  const std::int64_t length = node.has_input(1) ? node.known_int(1) : inverse && onesided ? 2 * (given - 1) : given;
  const std::int64_t half = length / 2 + 1;
  if (inverse && onesided) {
    // Each bin stands for its mirror image too, unless it is its own.
    const Value mirrored = cast(binary(Op::Rem, iota(node.graph(), half) * 2.0, length), DataType::Bool);
    x = x.each([&](Value part) { return resized(part, half) * (cast(mirrored, DataType::F64) + 1.0); });
  }
  x = transform(x.each([&](Value part) { return resized(part, length); }), onesided && !inverse ? half : length,
                inverse ? 1 : -1);
  x = x.each([&](Value part) { return move_axis(inverse ? part / length : part, -1, axis); });
  return cast(stack(inverse && onesided ? Values{x.real} : Values{x.real, x.imaginary}, -1), input.type());
}

Value short_time_fourier(const OnnxNode& node) {
  const Value signal = require_rank(node.input(0), 3);
  const std::int64_t length = node.has_input(3) ? node.known_int(3) : node.input(2).count();
  Complex frames = as_complex(unfold(signal, {{length}, {node.known_int(1)}, {1}, {{0}, {0}}}, 0));
  if (node.has_input(2)) {
    const Value window = cast(reshape(node.input(2), {length}), DataType::F64);
    frames = {frames.real * window, signal.size(2) == 2 ? frames.imaginary * window : frames.imaginary};
  }
  const Complex spectra = transform(frames, node.flag("onesided", true) ? length / 2 + 1 : length, -1);
  return cast(stack({spectra.real, spectra.imaginary}, -1), signal.type());
}

// Triangles whose corners are evenly spaced in mels, and then rounded down to bins.
Value mel_weights(const OnnxNode& node) {
  const std::int64_t bands = element_count({node.known_int(0)});
  const std::int64_t length = element_count({node.known_int(1)});
  const auto log_of = [&](std::size_t index) { return std::log1p(node.known_real(index) / 700); };
  const Value steps = cast(iota(node.graph(), bands + 2), DataType::F64);
  const Value hertz = (exp(steps * ((log_of(4) - log_of(3)) / (bands + 2)) + log_of(3)) - 1.0) * 700.0;
  const Value corners = floor(hertz * (length + 1) / node.known_real(2));
  const Value low = slice_axis(corners, 0, 0, bands);
  const Value peak = slice_axis(corners, 0, 1, bands);
  const Value high = slice_axis(corners, 0, 2, bands);

  const Value bin = insert_axis(cast(iota(node.graph(), length / 2 + 1), DataType::F64), 1);
  const Value slope = select(less(bin, peak), (bin - low) / (peak - low), (high - bin) / (high - peak));
  const Value weights = select(equal(bin, peak), scalar_like(bin, 1), binary(Op::Max, slope, 0.0));
  return cast(weights, node.data_type("output_datatype", DataType::F32));
}

constexpr Operator rows[] = {
    {"DFT", 17, fourier, "axis inverse onesided"},
    {"MelWeightMatrix", 17, mel_weights, "output_datatype"},
    {"STFT", 17, short_time_fourier, "onesided"},
};

}  // namespace

std::span<const Operator> signal_operators() { return rows; }

}  // namespace hasten::onnx
