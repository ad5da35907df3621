#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "ir/node.h"

namespace hasten::ir {

// Nodes in an order in which operands come first. Until `prune`, nodes are only appended, and references to them stay
// valid.
class Graph {
 public:
  // Checks the node against its operands and appends it, unless an equal one is there already.
  NodeId add(Node node);

  // Drops the nodes that are not inputs and that no output depends on. The rest keep their order, but get new ids.
  void prune();

  const Node& operator[](NodeId id) const { return nodes_[static_cast<std::size_t>(id)]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }

  // By position. An input stays listed even if nothing reads it.
  std::vector<NodeId> inputs;
  std::vector<NodeId> outputs;
  // The origin that `add` gives to new nodes.
  std::int32_t current_origin = -1;

 private:
  std::deque<Node> nodes_;
  std::unordered_map<Hash, NodeId> by_fingerprint_;
};

// For each node, whether it is an input or an output depends on it.
std::vector<bool> live_nodes(const Graph& graph);
// For each node, the nodes that read it and that an output depends on, ascending and without repeats.
std::vector<std::vector<NodeId>> users_of(const Graph& graph);

}  // namespace hasten::ir
