#pragma once

#include "onnx/onnx_node.h"

namespace hasten::onnx {

inline bool is_coded_integer(DataType type) { return type >= DataType::I4; }

// `x`, in a type that has arithmetic and holds its values.
Value as_number(Value x);
// What Cast does, between any two types, with the node's "saturate" and "round_mode".
Value converted(const OnnxNode& node, Value x, DataType type);

}  // namespace hasten::onnx
