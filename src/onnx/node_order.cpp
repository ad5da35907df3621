#include "onnx/node_order.h"

#include <string_view>
#include <unordered_map>

#include "onnx/model.h"

namespace hasten::onnx {
namespace {

using Names = std::vector<std::string_view>;
using Makers = std::unordered_map<std::string_view, std::int32_t>;

Makers makers_in(const Graph& graph) {
  Makers makers;
  for (std::int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) makers.emplace(name, index);
  }
  makers.erase("");
  return makers;
}

Names names_from_outside(const Graph& graph);

Names names_read_by(const Node& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
      for (const std::string_view name : names_from_outside(**body)) names.push_back(name);
    }
  }
  return names;
}

Names names_from_outside(const Graph& graph) {
  Names names;
  for (const ValueInfo& output : graph.outputs) names.emplace_back(output.name);
  for (const Node& node : graph.nodes) {
    for (const std::string_view name : names_read_by(node)) names.push_back(name);
  }
  Makers own = makers_in(graph);
  for (const ValueInfo& input : graph.inputs) own.emplace(input.name, 0);
  for (const StoredTensor& tensor : graph.initializers) own.emplace(tensor.name, 0);
  std::erase_if(names, [&](std::string_view name) { return own.contains(name); });
  return names;
}

}  // namespace

std::vector<std::int32_t> running_order(const Graph& graph) {
  enum State : std::uint8_t { Unseen, Waiting, Placed };
  const Makers makers = makers_in(graph);
  std::vector<State> states(graph.nodes.size(), Unseen);
  std::vector<std::int32_t> order;
  std::vector<std::int32_t> stack;
  for (auto index = static_cast<std::int32_t>(graph.nodes.size()); index-- > 0;) stack.push_back(index);
  while (!stack.empty()) {
    const std::int32_t index = stack.back();
    if (states[index] == Unseen) {
      states[index] = Waiting;
      for (const std::string_view name : names_read_by(graph.nodes[index])) {
        const auto maker = makers.find(name);
        if (maker != makers.end() && states[maker->second] == Unseen) stack.push_back(maker->second);
      }
      continue;
    }
    if (states[index] == Waiting) order.push_back(index);
    states[index] = Placed;
    stack.pop_back();
  }
  return order;
}

}  // namespace hasten::onnx
