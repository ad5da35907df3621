#include <unordered_map>

#include "passes/passes.h"
#include "passes/projection.h"

namespace hasten::passes {
namespace {

// Elementwise work fuses into the product that it alone reads. After a Slice it would need a kernel of its own, which
// is all that merging saves.
bool gains_from_merging(const Rewriter& rewriter, const Projection& projection) {
  return !all_readers(rewriter, projection.result, [](Value reader, Value) { return is_elementwise(reader.op()); });
}

class Merger {
 public:
  std::optional<Value> operator()(Rewriter& rewriter, Value old) {
    const std::optional<Projection> projection = projection_to(rewriter, old);
    if (!projection) return {};
    if (!columns_.contains(old.id)) merge_readers(rewriter, projection->product.operand(0));
    const auto found = columns_.find(old.id);
    return found == columns_.end() ? std::nullopt : std::optional(reshape(found->second, old.shape()));
  }

 private:
  void merge_readers(Rewriter& rewriter, Value left) {
    std::vector<Projection> members;
    for (const ir::NodeId reader : rewriter.users(left)) {
      const std::optional<Projection> member = projection_from(rewriter, {left.graph, reader});
      if (member && gains_from_merging(rewriter, *member)) members.push_back(*member);
    }
    if (members.size() < 2) return;

    std::vector<Value> weights;
    std::vector<Value> biases;
    bool biased = false;
    for (const Projection& member : members) {
      const std::optional<Value> bias = member.bias();
      biased = biased || bias;
      weights.push_back(member.product.operand(1));
      biases.push_back(bias ? *bias : splat(rewriter.target(), left.type(), {member.product.size(1)}, 0));
    }
    Value merged = matmul(rewriter.mapped(left), concat(weights, 1));
    if (biased) merged = merged + concat(biases, 0);

    std::int64_t start = 0;
    for (const Projection& member : members) {
      columns_[member.result.id] = slice_axis(merged, 1, start, member.product.size(1));
      start += member.product.size(1);
    }
  }

  // For the result of each projection that was merged, its part of the wide one.
  std::unordered_map<ir::NodeId, Value> columns_;
};

}  // namespace

ir::Graph merge_projections(ir::Graph graph) { return rewrite(std::move(graph), Merger()); }

}  // namespace hasten::passes
