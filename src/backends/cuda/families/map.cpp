#include <fmt/core.h>

#include "backends/cuda/emit/functions.h"
#include "backends/cuda/families/families.h"
#include "ir/strides.h"

namespace hasten::cuda {
namespace {

constexpr int threads = 128;

int lanes_of(ir::Value x) {
  // A vector that stays within a row keeps the loads of broadcast operands whole.
  const int within_row = x.rank() == 0 ? 1 : lanes_for(x.size(-1));
  return within_row >= 4 ? within_row : lanes_for(x.count(), 4);
}

ir::Value walked_by(const Site& site) { return site.anchor_id < 0 ? site.value(site.stores[0].node) : site.anchor(); }

}  // namespace

KernelLaunch emit_map(const Site& site, int items) {
  const ir::Value x = walked_by(site);
  const int lanes = lanes_of(x);
  KernelWriter writer(site, "map");
  writer.define("items", items);
  writer.size_argument("vectors", x.count() / lanes);
  write_epilogue(writer, {.columns = x.count(), .lanes = lanes});
  return writer.finish({.blocks = ceil_div(x.count() / lanes, threads * items), .threads = threads});
}

void add_map(const Site& site, Candidates& candidates) {
  const ir::Value x = walked_by(site);
  // A second vector for each thread pays only once the card is full several times over.
  const bool large = x.count() / lanes_of(x) > std::int64_t{8192} * site.layout->target.multiprocessors;
  const int items = large ? 2 : 1;
  candidates.push_back({fmt::format("map/{}", items), cost::staging(site, x.count()),
                        [items](const Site& at) { return Steps{emit_map(at, items)}; }});
}

StridedView stage(const Site& site, ir::Value x, DataType type, Steps& steps) {
  StridedView view{site.layout->buffers.scratch(type, x.count()), 0, ir::dense_strides(x.shape())};
  steps.emplace_back(emit_map({.layout = site.layout, .stores = {{x.id, view.buffer}}}));
  return view;
}

StridedView view_or_stage(const Site& site, ir::Value x, DataType type, Steps& steps) {
  const auto view = aligned_view(site, x, type);
  return view ? *view : stage(site, x, type, steps);
}

}  // namespace hasten::cuda
