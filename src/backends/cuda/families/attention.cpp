#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backends/cuda/families/families.h"
#include "backends/cuda/families/product.h"

namespace hasten::cuda {
namespace {

struct Config {
  bool hopper;
  int queries, keys;
};

struct Heads {
  explicit Heads(ir::Value x)
      : count(x.size(0) * x.size(1)),
        queries(x.size(2)),
        keys(x.operand(1).size(2)),
        width(std::max<int>(
            32, static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(x.size(3), x.operand(0).size(3))))))),
        biased(x.node().operands.size() > 3 || x.node().get<ir::Scores>().scale <= 0) {}

  int shared_bytes(const Config& config) const {
    return (config.queries + (keys > config.keys ? 4 : 2) * config.keys) * std::max(width, 64) * 2;
  }
  int resident_blocks(const Config& config) const {
    const int registers = config.keys * (biased ? 4 : 3) / 4 + width / 2 + (config.hopper ? 32 : 56);
    return std::max(1, (registers <= 128 ? 512 : registers <= 168 ? 384 : 256) / (2 * config.queries));
  }

  std::int64_t count, queries, keys;
  int width;
  bool biased;
};

Steps emit(const Site& site, const Config& config) {
  const ir::Value x = site.anchor();
  const Heads heads(x);
  const auto scores = x.node().get<ir::Scores>();
  const Position head = unflatten(Index::variable("head", heads.count, 0), {x.size(0), x.size(1)});
  const Shape tiles{heads.count, ceil_div(heads.queries, config.queries)};
  Steps steps;
  KernelWriter writer(site, "attention");
  writer.define("hopper", config.hopper);
  writer.define("keys", config.keys);
  writer.define("width", heads.width);
  writer.define("biased", heads.biased);
  writer.define("zero_nan", scores.zero_nan);
  writer.size_argument("length", heads.keys);
  writer.define("depth", x.operand(0).size(3));
  writer.real_argument("scale", scores.scale);
  writer.add_coordinates({"head_of", "tile_of"}, tiles);

  for (const std::size_t index : {0U, 1U, 2U}) {
    const ir::Value operand = x.operand(index);
    const StridedView view = view_or_stage(site, operand, DataType::F16, steps);
    const Index offset = head[0] * view.strides[0] + head[1] * view.strides[1] + view.first_element +
                         Index::variable("row", operand.size(2), 0) * view.strides[2] +
                         Index::variable("piece", operand.size(3) / 8, 0) * 8;
    const std::string pointer = writer.pointer(view.buffer);
    writer.add_code(
        fmt::format("  HASTEN_INLINE const f16* {}_at(int head, int row, int piece) const {{ return {} + ({}); }}\n",
                    "qkv"[index], pointer, writer.text_of(offset)));
  }
  if (heads.biased) {
    const ir::Value bias = x.node().operands.size() > 3 ? x.operand(3)
                                                        : broadcast(scalar(*x.graph, x.type(), 0),
                                                                    {x.size(0), x.size(1), heads.queries, heads.keys});
    const int lanes = lanes_for(heads.keys, 2);
    writer.define("bias_lanes", lanes);
    write_loader(writer, "load_bias", "int head, int row, int vec", bias,
                 {head[0], head[1], Index::variable("row", heads.queries, 0), vector_index("vec", heads.keys, lanes)},
                 lanes, DataType::F32);
  }
  write_tile_epilogue(
      writer, {.batches = heads.count, .rows = heads.queries, .columns = x.size(3), .lanes = 8, .threads_per_row = 4},
      heads.width, 2, 48);
  steps.emplace_back(writer.finish({.blocks = element_count(tiles),
                                    .threads = 2 * config.queries,
                                    .resident_blocks = heads.resident_blocks(config),
                                    .shared_bytes = heads.shared_bytes(config)}));
  return steps;
}

double cycles_of(const Site& site, const Heads& heads, const Config& config) {
  const std::int64_t blocks = heads.count * ceil_div(heads.queries, config.queries);
  const auto together = static_cast<double>(ceil_div(blocks, site.layout->target.multiprocessors));
  const auto rounds = static_cast<double>(ceil_div(heads.keys, config.keys));
  const double warp_round = 150 + config.keys * (4 + heads.width / (config.hopper ? 24.0 : 12.0));
  const double busy =
      std::max(warp_round * config.queries / 64, 4.0 * config.keys * heads.width / cost::l2_bytes_per_cycle);
  return cost::launch + 2 * cost::load + rounds * std::max(1.8 * warp_round, together * busy);
}

}  // namespace

void add_attention(const Site& site, Candidates& candidates) {
  const Heads heads(site.anchor());
  const Target& target = site.layout->target;
  for (const bool hopper : {true, false}) {
    if (hopper && !uses_wgmma(target, site.layout->settings)) continue;
    for (const int queries : {16, 32, 64, 128}) {
      for (const int keys : {32, 64, 128}) {
        const Config config{hopper, queries, keys};
        const int fewest_queries = hopper ? 64 : 16;
        if (queries < fewest_queries || (queries > fewest_queries && queries >= 2 * heads.queries)) continue;
        if ((keys > 32 && keys >= 2 * heads.keys) || heads.shared_bytes(config) > target.shared_bytes_per_block)
          continue;
        candidates.push_back({fmt::format("attention_{}/{}x{}", hopper ? "wgmma" : "mma", queries, keys),
                              cycles_of(site, heads, config), [config](const Site& at) { return emit(at, config); }});
      }
    }
  }
}

}  // namespace hasten::cuda
