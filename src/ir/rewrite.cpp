#include "ir/rewrite.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "ir/draft.h"

namespace hasten::ir {
namespace {

class InPlaceRewriter final : public Rewriter {
 public:
  explicit InPlaceRewriter(Graph& graph) : graph_(graph), mapped_(graph.size()), twins_(graph.size(), -1) {
    std::iota(mapped_.begin(), mapped_.end(), 0);
  }

  Value mapped(Value old) const override { return {&graph_, mapped_.at(old.id)}; }

  Value rebuilt(Value old) override {
    const std::vector<NodeId>& ids = old.node().operands;
    if (std::ranges::all_of(ids, [&](NodeId id) { return mapped_[id] == id; })) return old;
    const NodeId first_new = graph_.size();
    const bool as_before =
        std::ranges::all_of(ids, [&](NodeId id) { return mapped_[id] == id || mapped_[id] == twins_[id]; });
    const Value result = as_before ? copied(old.node()) : built(old.node());
    // A builder looks through views and constants, but at no more than the op of anything else.
    if (result.id >= first_new && !result.node().constant &&
        (as_before || (result.op() == old.op() && !is_view(old.op()))))
      twins_[old.id] = result.id;
    return result;
  }

  std::span<const NodeId> users(Value old) const override {
    // The outputs are still the old ones, so new nodes do not count.
    if (!users_) users_.emplace(graph_);
    return (*users_)[old.id];
  }

  bool has_one_use(Value old) const override {
    return std::ssize(users(old)) + std::ranges::count(graph_.outputs, old.id) == 1;
  }

  Graph& target() override { return graph_; }

  void apply(const Rule& rule) {
    const std::vector<bool> live = live_nodes(graph_);
    bool changed = false;
    for (NodeId id = 0; id < std::ssize(mapped_); ++id) {
      mapped_[id] = live[id] ? replacement(rule, {&graph_, id}).id : id;
      changed = changed || !live[id] || mapped_[id] != id;
    }
    for (NodeId& output : graph_.outputs) output = mapped_[output];
    if (changed || graph_.size() > std::ssize(mapped_)) graph_.prune();
  }

 private:
  Value copied(Node node) {
    for (NodeId& id : node.operands) id = mapped_[id];
    return {&graph_, graph_.add_unchecked(std::move(node))};
  }

  Value built(const Node& node) {
    operands_.clear();
    for (const NodeId id : node.operands) operands_.push_back({&graph_, mapped_[id]});
    return rebuild(graph_, node, operands_);
  }

  Value replacement(const Rule& rule, Value old) {
    graph_.current_origin = old.node().origin;
    const std::optional<Value> given = rule(*this, old);
    if (!given) return rebuilt(old);
    if (given->type() != old.type() || given->shape() != old.shape()) {
      fail(ErrorCode::Internal, "a rule put {} in the place of {} {}", type_text(*given), name_of(old.op()),
           type_text(old));
    }
    return *given;
  }

  Graph& graph_;
  std::vector<NodeId> mapped_;
  // For an old node, a new one that looks the same to a builder. Its readers need only be copied.
  std::vector<NodeId> twins_;
  std::vector<Value> operands_;
  mutable std::optional<Users> users_;
};

}  // namespace

Value rebuild(Graph& graph, const Node& node, std::span<const Value> operands) {
  if (is_reduction(node.op)) return reduce(node.op, operands[0], node.get<Axes>().axes);
  switch (node.op) {
    case Op::Input:
    case Op::Constant:
    case Op::Iota: return {&graph, graph.add(node)};
    case Op::Cast: return cast(operands[0], node.type);
    case Op::Bitcast: return bitcast(operands[0], node.type);
    case Op::Reshape: return reshape(operands[0], node.shape);
    case Op::Permute: return permute(operands[0], node.get<Axes>().axes);
    case Op::Broadcast: return broadcast(operands[0], node.shape);
    case Op::Slice: return slice(operands[0], node.get<Stride>().starts, node.get<Stride>().steps, node.shape);
    case Op::Unfold: return unfold(operands[0], node.get<Window>(), 0);
    case Op::Pad: return pad(operands[0], node.get<Padding>(), operands[1]);
    case Op::Concat: return concat(operands, node.get<Position>().index);
    case Op::Gather: return gather(operands[0], operands[1], node.get<Position>().index);
    case Op::Sort: return sort(operands[0], node.get<Order>());
    case Op::Scatter: return scatter(operands[0], operands[1], operands[2], node.get<Merge>());
    case Op::Suppress: return suppress(operands[0], operands[1], node.get<Overlap>());
    case Op::MatMul: return matmul(operands[0], operands[1]);
    case Op::Conv: return conv(operands[0], operands[1], node.get<Window>());
    case Op::Softmax: return softmax(operands[0]);
    case Op::Normalize: return normalize(operands[0], node.get<Norm>());
    case Op::Attention:
      return attention(operands[0], operands[1], operands[2],
                       operands.size() == 4 ? std::optional(operands[3]) : std::nullopt, node.get<Scores>());
    default: return elementwise(node.op, operands);
  }
}

Graph rewrite(Graph graph, const Rule& rule) {
  const std::int32_t origin = graph.current_origin;
  InPlaceRewriter(graph).apply(rule);
  graph.current_origin = origin;
  return graph;
}

}  // namespace hasten::ir
