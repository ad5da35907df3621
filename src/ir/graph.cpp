#include "ir/graph.h"

#include <algorithm>
#include <bit>
#include <utility>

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

Hash fingerprint_of(const Graph& graph, const Node& node, Ints& words) {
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
  return add_unchecked(std::move(node));
}

NodeId Graph::add_unchecked(Node node) {
  if (slots_.size() <= 2 * nodes_.size()) index_nodes();
  node.fingerprint = fingerprint_of(*this, node, scratch_);
  NodeId& slot = slot_of(node.fingerprint);
  if (slot < 0) {
    node.constant =
        node.op != Op::Input && std::ranges::all_of(node.operands, [&](NodeId id) { return (*this)[id].constant; });
    node.origin = current_origin;
    nodes_.emplace_back(std::move(node));
    slot = size() - 1;
  }
  return slot;
}

NodeId& Graph::slot_of(Hash fingerprint) {
  for (std::size_t place = fingerprint.low;; ++place) {
    NodeId& slot = slots_[place & (slots_.size() - 1)];
    if (slot < 0 || (*this)[slot].fingerprint == fingerprint) return slot;
  }
}

void Graph::index_nodes() {
  slots_.assign(std::bit_ceil(4 * nodes_.size() + 2), -1);
  for (NodeId id = 0; id < size(); ++id) slot_of((*this)[id].fingerprint) = id;
}

void Graph::prune() {
  const std::vector<bool> live = live_nodes(*this);
  std::vector<NodeId> new_ids(nodes_.size(), -1);
  const auto renumber = [&](std::vector<NodeId>& ids) {
    for (NodeId& id : ids) id = new_ids[id];
  };
  NodeId kept = 0;
  for (NodeId id = 0; id < size(); ++id) {
    if (!live[id]) continue;
    renumber(nodes_[id]->operands);
    nodes_[kept].swap(nodes_[id]);
    new_ids[id] = kept++;
  }
  if (kept == size()) return;
  nodes_.erase(nodes_.begin() + kept, nodes_.end());
  renumber(inputs);
  renumber(outputs);
  index_nodes();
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

Users::Users(const Graph& graph) : ranges_(graph.size()) {
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) ++ranges_[operand].count;
  }
  std::uint32_t total = 0;
  for (Range& range : ranges_) {
    range.first = total;
    total += std::exchange(range.count, 0);
  }
  all_.resize(total);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) {
      auto& [first, count] = ranges_[operand];
      if (count == 0 || all_[first + count - 1] != id) all_[first + count++] = id;
    }
  }
}

}  // namespace hasten::ir
