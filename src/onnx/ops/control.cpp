// Operators that route values and run other graphs. The script has their structure, and this file their arithmetic.
#include "onnx/ops/control.h"

#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

Ints one_for_each_input(const OnnxNode& node, std::string_view name) {
  Ints values = node.integers(name, Ints(node.inputs().size()));
  require_length(values, std::ssize(node.inputs()), name);
  return values;
}

Value has_element(const OnnxNode& node) {
  return scalar(node.graph(), DataType::Bool, node.has_input(0) || node.has_sequence() ? 1 : 0);
}

constexpr Operator rows[] = {
    {"Identity", 1, Structural{}},
    {"If", 1, Structural{}, "else_branch then_branch"},
    {"Loop", 1, Structural{}, "body"},
    {"Optional", 15, Structural{}, "type"},
    {"OptionalGetElement", 15, Structural{}},
    {"OptionalHasElement", 15, has_element},
    {"Scan", 9, Structural{},
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
};

}  // namespace

Value always_true(const OnnxNode& node) { return scalar(node.graph(), DataType::Bool, 1); }

Values next_turn(const OnnxNode& node) {
  const Value number = node.has_input(2) ? node.input(2) + 1.0 : int_scalar(node.graph(), 0);
  Value goes_on = node.has_input(1) ? reshape(node.input(1), {}) : always_true(node);
  if (node.has_input(0)) goes_on = binary(Op::And, goes_on, less(number, reshape(node.input(0), {})));
  return {goes_on, number};
}

Values lay_out_scan(const OnnxNode& node) {
  const Ints axes = one_for_each_input(node, "scan_input_axes");
  const Ints backward = one_for_each_input(node, "scan_input_directions");
  const std::int64_t length = node.input(0).size(axes[0]);
  Values results{int_scalar(node.graph(), length)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Value x = move_axis(node.input(i), axes[i], 0);
    if (x.size(0) != length) refuse("it scans inputs of lengths {} and {}", length, x.size(0));
    results.push_back(backward[i] != 0 ? flip(x, 0) : x);
  }
  return results;
}

Values slice_scan(const OnnxNode& node) {
  Values slices;
  for (const Value x : node.inputs().subspan(1)) slices.push_back(gather(x, node.input(0), 0));
  return slices;
}

Values finish_scan(const OnnxNode& node) {
  const Ints axes = one_for_each_input(node, "scan_output_axes");
  const Ints backward = one_for_each_input(node, "scan_output_directions");
  Values results;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    results.push_back(move_axis(backward[i] != 0 ? flip(node.input(i), 0) : node.input(i), 0, axes[i]));
  }
  return results;
}

std::span<const Operator> control_operators() { return rows; }

}  // namespace hasten::onnx
