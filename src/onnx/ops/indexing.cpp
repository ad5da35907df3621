// Operators that pick elements by index.
#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

Value gather_slices(const OnnxNode& node) {
  return gather(node.input(0), as_indices(node.input(1)), node.integer("axis", 0));
}

Value gather_elements(const OnnxNode& node) {
  const Value data = node.input(0);
  return take_along_axis(data, as_indices(node.input(1)), axis_index(node.integer("axis", 0), data.rank()));
}

Value gather_nd(const OnnxNode& node) {
  const Value data = node.input(0);
  const Value indices = as_indices(require_min_rank(node.input(1), 1));
  const std::int64_t batch_axes = node.integer("batch_dims", 0);
  const std::int64_t depth = indices.size(-1);
  if (batch_axes < 0 || batch_axes >= indices.rank() || depth < 1 || depth > data.rank() - batch_axes ||
      sizes(data, 0, batch_axes) != sizes(indices, 0, batch_axes)) {
    refuse("the indices do not fit the data, with batch_dims {}", batch_axes);
  }
  Values coordinates;
  for (std::int64_t axis = 0; axis < batch_axes; ++axis) coordinates.push_back(positions(pick(indices, -1, 0), axis));
  for (std::int64_t i = 0; i < depth; ++i)
    coordinates.push_back(checked(pick(indices, -1, i), data.size(batch_axes + i)));
  return gather_at(data, coordinates);
}

Value reverse_sequence(const OnnxNode& node) {
  const Value x = node.input(0);
  const Ints axes = axis_indices({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
  const Value length = along_axis(as_indices(node.input(1)), axes[0], x.rank());
  const Value time = positions(x, axes[1]);
  return take_along_axis(x, broadcast(select(less(time, length), length - time - 1.0, time), x.shape()), axes[1]);
}

Value one_hot(const OnnxNode& node) {
  const std::int64_t axis = node.integer("axis", -1);
  const std::int64_t depth = node.known_int(1);
  Value indices = insert_axis(cast(node.input(0), DataType::I64), axis);
  if (node.opset() >= 11) indices = select(is_negative(indices), indices + static_cast<double>(depth), indices);
  const Value hot = equal(indices, along_axis(iota(node.graph(), depth), axis, indices.rank()));
  const Value values = reshape(node.input(2), {2});
  return select(hot, slice_axis(values, 0, 1, 1), slice_axis(values, 0, 0, 1));
}

Value triangle(const OnnxNode& node) {
  const Value x = require_min_rank(node.input(0), 2);
  const Value diagonal = positions(x, -1) - positions(x, -2);
  const Value k = node.has_input(1) ? reshape(node.input(1), {}) : int_scalar(node.graph(), 0);
  return select(node.flag("upper", true) ? less_equal(k, diagonal) : less_equal(diagonal, k), x, scalar_like(x, 0));
}

constexpr Operator rows[] = {
    {"Gather", 1, gather_slices, "axis"},
    {"GatherElements", 11, gather_elements, "axis"},
    {"GatherND", 11, gather_nd, "batch_dims"},
    {"OneHot", 9, one_hot, "axis"},
    {"ReverseSequence", 10, reverse_sequence, "batch_axis time_axis"},
    {"Trilu", 14, triangle, "upper"},
};

}  // namespace

Value as_indices(Value x) {
  if (is_float(x.type())) refuse("the indices are {}; expected integers", name_of(x.type()));
  return cast(x, DataType::I64);
}

Value checked(Value indices, std::int64_t size) { return gather(iota(*indices.graph, size), indices, 0); }

Value flat_offset(Value data, const Values& coordinates) {
  Value offset = coordinates.front();
  for (std::int64_t axis = 1; axis < std::ssize(coordinates); ++axis) {
    offset = offset * static_cast<double>(data.size(axis)) + coordinates[axis];
  }
  return offset;
}

Value gather_at(Value data, const Values& coordinates) {
  return gather(merge_axes(data, 0, std::ssize(coordinates)), flat_offset(data, coordinates), 0);
}

Values coordinates_along(Value data, Value indices, std::int64_t axis) {
  require_rank(indices, data.rank());
  axis = axis_index(axis, data.rank());
  Values coordinates;
  for (std::int64_t other = 0; other < data.rank(); ++other) {
    if (other != axis && indices.size(other) > data.size(other)) {
      refuse("along axis {} the indices have size {}, but the data only {}", other, indices.size(other),
             data.size(other));
    }
    coordinates.push_back(other == axis ? checked(indices, data.size(axis)) : positions(indices, other));
  }
  return coordinates;
}

std::span<const Operator> indexing_operators() { return rows; }

}  // namespace hasten::onnx
