#include "backends/cuda/libraries/libraries.h"

#include <algorithm>
#include "ir/strides.h"

namespace hasten::cuda {
namespace {

bool is_the_callers(const Site& site, BufferId buffer) {
  const Buffer::Kind kind = site.layout->buffers[buffer].kind;
  return kind == Buffer::Kind::Input || kind == Buffer::Kind::Output;
}

}  // namespace

StridedView library_operand(const Site& site, ir::Value x, DataType type, const std::optional<StridedView>& in_place,
                            Steps& steps) {
  if (in_place && !is_the_callers(site, in_place->buffer)) return *in_place;
  if (!x.node().constant) return stage(site, x, type, steps);
  const ir::Value weights = cast(x, type);
  return {site.layout->buffers.constant(weights.id, weights.node()), 0, ir::dense_strides(x.shape())};
}

void add_library_steps(Site& site, const std::function<LibraryCall(BufferId)>& make_call, Steps& steps) {
  const Store& first = site.stores[0];
  const bool nothing_fused = site.stores.size() == 1 && first.node == site.anchor_id &&
                             !is_the_callers(site, first.buffer) &&
                             site.layout->buffers[first.buffer].type == site.operand_type;
  const BufferId result =
      nothing_fused ? first.buffer : site.layout->buffers.scratch(site.operand_type, site.anchor().count());
  steps.emplace_back(make_call(result));
  if (nothing_fused) return;
  site.staged[site.anchor_id] = result;
  steps.emplace_back(emit_map(site));
}

bool is_worth_a_library(const Site& site, const Candidates& own) {
  constexpr double shortest_microseconds = 15;
  // A library gives its sums in the operands' type, which is too coarse for a result that must stay f32.
  const bool keeps_precision =
      site.operand_type == DataType::F32 || std::ranges::any_of(site.stores, [&](const Store& store) {
        return site.layout->buffers[store.buffer].type == DataType::F16 || is_the_callers(site, store.buffer);
      });
  return keeps_precision &&
         std::ranges::min(own, {}, &Candidate::cycles).cycles > shortest_microseconds * cost::cycles_per_microsecond;
}

}  // namespace hasten::cuda
