#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "onnx/onnx_node.h"

namespace hasten::onnx {

// The newest opset whose operators have been checked against those here.
inline constexpr std::int64_t newest_opset = 27;

using Values = std::vector<Value>;

// An operator of the default domain, written over the primitives.
struct Operator {
  std::string_view name;
  // The oldest opset in which the operator means what `trace` does.
  int since;
  // One with several outputs gives them in order, up to the last that the node wants.
  std::variant<Value (*)(const OnnxNode&), Values (*)(const OnnxNode&)> trace;
  // The attributes that it understands, with spaces between. A node that has any other is refused.
  std::string_view attributes;
};

// Every operator, sorted by name.
std::span<const Operator> operator_table();
// Null if there is no such operator.
const Operator* find_operator(std::string_view name);

// The rows of each file in ops/.
std::span<const Operator> activation_operators();
std::span<const Operator> arithmetic_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> generator_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layout_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> product_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> window_operators();

}  // namespace hasten::onnx
