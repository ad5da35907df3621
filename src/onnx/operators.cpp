#include "onnx/operators.h"

#include <algorithm>

namespace hasten::onnx {

std::span<const Operator> operator_table() {
  static const std::vector<Operator> table = [] {
    std::vector<Operator> rows;
    for (const auto family :
         {activation_operators(), arithmetic_operators(), attention_operators(), generator_operators(),
          indexing_operators(), layout_operators(), normalization_operators(), product_operators(),
          quantization_operators(), reduction_operators(), resize_operators(), window_operators()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    std::ranges::sort(rows, {}, &Operator::name);
    return rows;
  }();
  return table;
}

const Operator* find_operator(std::string_view name) {
  const auto table = operator_table();
  const auto found = std::ranges::lower_bound(table, name, {}, &Operator::name);
  return found != table.end() && found->name == name ? &*found : nullptr;
}

}  // namespace hasten::onnx
