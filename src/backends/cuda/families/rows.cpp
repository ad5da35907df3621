#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/emit/functions.h"
#include "backends/cuda/families/families.h"

namespace hasten::cuda {
namespace {

KernelLaunch emit(const Site& site, int team) {
  const ir::Value x = site.anchor();
  const std::int64_t length = x.size(-1);
  const std::int64_t rows = x.count() / length;
  const int lanes = lanes_for(length);
  const std::int64_t items = ceil_div(length / lanes, team);
  const int threads = std::max(team, 128);
  const bool softmax = x.op() == ir::Op::Softmax;
  const ir::Norm norm = softmax ? ir::Norm{} : x.node().get<ir::Norm>();

  KernelWriter writer(site, "rows");
  writer.define("softmax", softmax);
  writer.define("centred", norm.centred);
  writer.define("team", team);
  writer.define("items", items);
  writer.size_argument("rows", rows);
  writer.size_argument("vectors", length / lanes);
  writer.real_argument("reciprocal_length", 1.0 / static_cast<double>(length));
  writer.real_argument("epsilon", norm.epsilon);
  write_loader(writer, "load_x", "int row, int vec", reshape(x.operand(0), {rows, length}),
               {Index::variable("row", rows, WithRow), vector_index("vec", length, lanes)}, lanes, DataType::F32);
  const FetchCost fetch = write_epilogue(writer, {.rows = rows, .columns = length, .lanes = lanes});
  // Early loads cost registers, which a large problem would rather spend on more rows at once.
  const bool fills_card = rows * team > std::int64_t{1024} * site.layout->target.multiprocessors;
  writer.define("fetch_early", !fills_card && (fetch.per_vector + fetch.per_column) * items * threads <= 64 * 256);
  return writer.finish({.blocks = ceil_div(rows, threads / team), .threads = threads});
}

}  // namespace

void add_rows(const Site& site, Candidates& candidates) {
  const ir::Value x = site.anchor();
  const std::int64_t length = x.size(-1);
  const int lanes = lanes_for(length);
  for (int team = 1; team <= 1024 && team < 2 * length / lanes; team *= 2) {
    const std::int64_t items = ceil_div(length / lanes, team);
    if (items > 16 || items * lanes > 32) continue;
    const double instructions = 60.0 + (team > 32 ? 60 : 0) + static_cast<double>(items) * (10.0 + 8 * lanes);
    const double warps = static_cast<double>(x.count()) / static_cast<double>(length) * team / 32;
    const double issue = warps * instructions / (4.0 * site.layout->target.multiprocessors);
    const double scattered = team * lanes < 16 ? 2 : 1;
    candidates.push_back({fmt::format("rows/{}", team),
                          cost::staging(site, x.count()) + 3 * instructions + issue * scattered,
                          [team](const Site& at) { return Steps{emit(at, team)}; }});
  }
}

}  // namespace hasten::cuda
