#include "ir/graph.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "ir/attributes.h"
#include "ir/infer.h"

namespace hasten::ir {
namespace {

// Spells a node out as words, such that different nodes have different spellings.
struct Spelling {
  Ints& words;

  void put(std::int64_t value) const { words.push_back(value); }
  void put(bool value) const { words.push_back(value ? 1 : 0); }
  void put(double value) const { words.push_back(std::bit_cast<std::int64_t>(value)); }
  void put(Hash value) const {
    words.push_back(static_cast<std::int64_t>(value.low));
    words.push_back(static_cast<std::int64_t>(value.high));
  }
  void put(const Ints& values) const {
    words.push_back(std::ssize(values));
    for (const std::int64_t value : values) words.push_back(value);
  }
};

Hash fingerprint_of(const Graph& graph, const Node& node) {
  thread_local Ints words;
  words.clear();
  const Spelling spelling{words};
  spelling.put(static_cast<std::int64_t>(node.op));
  spelling.put(static_cast<std::int64_t>(node.type));
  spelling.put(node.shape);
  for_each_field(node.attributes, [&](const char*, const auto& field) { spelling.put(field); });
  if (node.op == Op::Constant) spelling.put(node.get<Data>().identity);
  for (const NodeId operand : node.operands) spelling.put(graph[operand].fingerprint);
  return hash_of(std::as_bytes(std::span(words)));
}

}  // namespace

NodeId Graph::add(Node node) {
  const Inferred inferred = infer(*this, node);
  if (inferred.type != node.type || inferred.shape != node.shape) {
    refuse("{} gives {}, not {}", name_of(node.op), describe(inferred.type, inferred.shape),
           describe(node.type, node.shape));
  }
  node.fingerprint = fingerprint_of(*this, node);
  const auto [entry, is_new] = by_fingerprint_.try_emplace(node.fingerprint, size());
  if (is_new) {
    node.constant =
        node.op != Op::Input && std::ranges::all_of(node.operands, [&](NodeId id) { return (*this)[id].constant; });
    node.origin = current_origin;
    nodes_.push_back(std::move(node));
  }
  return entry->second;
}

void Graph::prune() {
  const std::vector<bool> live = live_nodes(*this);
  if (std::find(live.begin(), live.end(), false) == live.end()) return;

  std::vector<NodeId> new_ids(nodes_.size(), -1);
  const auto renumber = [&](std::vector<NodeId>& ids) {
    for (NodeId& id : ids) id = new_ids[id];
  };
  NodeId kept = 0;
  for (NodeId id = 0; id < size(); ++id) {
    if (!live[id]) continue;
    renumber(nodes_[id].operands);
    if (kept != id) nodes_[kept] = std::move(nodes_[id]);
    new_ids[id] = kept++;
  }
  nodes_.erase(nodes_.begin() + kept, nodes_.end());
  renumber(inputs);
  renumber(outputs);
  for (auto entry = by_fingerprint_.begin(); entry != by_fingerprint_.end();) {
    entry->second = new_ids[entry->second];
    entry = entry->second < 0 ? by_fingerprint_.erase(entry) : std::next(entry);
  }
}

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (const NodeId id : graph.inputs) live[id] = true;
  for (const NodeId id : graph.outputs) live[id] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }
  return live;
}

std::vector<std::vector<NodeId>> users_of(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::vector<std::vector<NodeId>> users(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) {
      if (users[operand].empty() || users[operand].back() != id) users[operand].push_back(id);
    }
  }
  return users;
}

}  // namespace hasten::ir
