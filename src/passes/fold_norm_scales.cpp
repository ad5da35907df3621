#include "passes/passes.h"
#include "passes/projection.h"

namespace hasten::passes {
namespace {

// Each result sums over the channels, so small scales do no harm while the greatest is in range.
bool is_foldable(Value scale) {
  const std::optional<Magnitudes> range = magnitudes_of(scale);
  return range && range->greatest >= least_folded_scale && range->greatest <= greatest_folded_scale;
}

std::optional<Value> with_norm_in_weights(Rewriter& rewriter, Value old) {
  const std::optional<Projection> projection = projection_to(rewriter, old);
  if (!projection) return {};
  const Value rows = projection->product.operand(0);
  const Value normed = skip_reshape(rows);
  const ChannelSteps chain = channel_steps_to(rewriter, normed);
  if (chain.source.op() != Op::Normalize || chain.steps.empty()) return {};
  const auto is_projection = [&](Value reader, Value read) {
    return projection_from(rewriter, reader) && read.size(-1) == normed.size(-1);
  };
  if (!all_readers(rewriter, normed, is_projection)) return {};
  const auto [scale, shift] = compose(chain);
  if (scale && !is_foldable(*scale)) return {};

  const Value weights = projection->product.operand(1);
  const std::int64_t depth = weights.size(0);
  const Value left = reshape(rewriter.mapped(chain.source), rows.shape());
  const Value result = reshape(matmul(left, scale ? weights * reshape(*scale, {depth, 1}) : weights), old.shape());
  std::optional<Value> bias = projection->bias();
  if (shift) {
    const Value shifted = reshape(matmul(reshape(*shift, {1, depth}), weights), {weights.size(1)});
    bias = bias ? shifted + *bias : shifted;
  }
  return bias ? result + *bias : result;
}

}  // namespace

ir::Graph fold_norm_scales(ir::Graph graph) { return rewrite(std::move(graph), with_norm_in_weights); }

}  // namespace hasten::passes
