#include "onnx/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnx/model.h"
#include "onnx/operators.h"

namespace hasten::onnx {
namespace {

struct Gaps {
  std::set<std::string> operators, attributes, types;
};

void check_operator(const Node& node, std::int64_t opset, Gaps& gaps) {
  const Operator* row = node.domain.empty() ? find_operator(node.op_type) : nullptr;
  if (row == nullptr) {
    gaps.operators.insert(node.domain.empty() ? node.op_type : node.domain + "." + node.op_type);
  } else if (opset < row->since) {
    gaps.operators.insert(fmt::format("{} before opset {}", node.op_type, row->since));
  } else {
    for (const Attribute& attribute : node.attributes) {
      if (std::ranges::count(split(row->attributes, ' '), attribute.name) == 0) {
        gaps.attributes.insert(fmt::format("{} of {}", attribute.name, node.op_type));
      }
    }
  }
}

void check_graph(const Graph& graph, std::int64_t opset, Gaps& gaps) {
  for (const ValueInfo& input : graph.inputs) gaps.types.insert(input.foreign_type);
  for (const ValueInfo& output : graph.outputs) gaps.types.insert(output.foreign_type);
  for (const StoredTensor& tensor : graph.initializers) gaps.types.insert(tensor.foreign_type);
  for (const Node& node : graph.nodes) {
    check_operator(node, opset, gaps);
    for (const Attribute& attribute : node.attributes) {
      if (const auto* tensor = std::get_if<StoredTensor>(&attribute.value)) gaps.types.insert(tensor->foreign_type);
      if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
        check_graph(**body, opset, gaps);
      }
    }
  }
}

}  // namespace

std::optional<std::string> find_unsupported(const Model& model) {
  const std::int64_t opset = model.default_opset();
  Gaps gaps;
  check_graph(model.graph, opset, gaps);
  gaps.types.erase("");

  std::vector<std::string> reasons;
  if (opset > newest_opset) {
    reasons.push_back(fmt::format("unsupported opset: {} (the newest supported is {})", opset, newest_opset));
  }
  const auto list = [&](std::string_view kind, const std::set<std::string>& names) {
    if (names.empty()) return;
    reasons.push_back(fmt::format("unsupported {}{}: {}", kind, names.size() > 1 ? "s" : "", fmt::join(names, ", ")));
  };
  list("operator", gaps.operators);
  list("attribute", gaps.attributes);
  list("type", gaps.types);
  if (reasons.empty()) return {};
  return fmt::format("{}", fmt::join(reasons, "; "));
}

}  // namespace hasten::onnx
