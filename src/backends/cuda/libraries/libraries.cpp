#include "backends/cuda/libraries/libraries.h"

#include <algorithm>
#include "ir/strides.h"

namespace hasten::cuda {

StridedView library_operand(const Site& site, ir::Value x, DataType type, const std::optional<StridedView>& in_place,
                            Stager& stager) {
  if (in_place && !site.layout->buffers[in_place->buffer].is_port()) return *in_place;
  if (!x.node().constant) return stager.stage(x, type);
  const ir::Value weights = cast(x, type);
  return {site.layout->buffers.constant(weights.id, weights.node()), 0, ir::dense_strides(x.shape())};
}

Steps library_steps(Site site, const Stager& stager, const std::function<LibraryCall(BufferId)>& make_call) {
  const Store& first = site.stores[0];
  const bool nothing_fused =
      site.only_stores_anchor(site.operand_type) && !site.layout->buffers[first.buffer].is_port();
  const BufferId result =
      nothing_fused ? first.buffer : site.layout->buffers.scratch(site.operand_type, site.anchor().count());
  Steps steps = stager.steps_then(make_call(result));
  if (nothing_fused) return steps;
  site.staged[site.anchor_id] = result;
  steps.emplace_back(emit_map(site));
  return steps;
}

bool is_worth_a_library(const Site& site, const Candidates& own) {
  constexpr double shortest_microseconds = 15;
  // A library gives its sums in the operands' type. That is too coarse for a result that must stay f32, and sums that
  // are still to be scaled may overflow it.
  const ir::Graph& graph = site.layout->graph;
  const auto is_narrow = [&](const Store& store) {
    return site.layout->buffers[store.buffer].type == DataType::F16 || site.layout->buffers[store.buffer].is_port();
  };
  const auto scales_sums = [&](ir::NodeId id) {
    return (graph[id].op == ir::Op::Mul || graph[id].op == ir::Op::Div) &&
           without_reshapes(graph, graph[id].operands[0]) == site.anchor_id;
  };
  const bool keeps_precision = site.operand_type == DataType::F32 || (std::ranges::any_of(site.stores, is_narrow) &&
                                                                      std::ranges::none_of(site.members, scales_sums));
  return keeps_precision &&
         std::ranges::min(own, {}, &Candidate::cycles).cycles > shortest_microseconds * cost::cycles_per_microsecond;
}

}  // namespace hasten::cuda
