#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "backends/cuda/emit/functions.h"
#include "backends/cuda/families/families.h"
#include "backends/cuda/families/product.h"

namespace hasten::cuda {
namespace {

constexpr int threads = 128;

struct Config {
  int lanes;
  std::array<std::int64_t, 2> tile;
};

// The input that `outputs` adjacent results read along an axis.
std::int64_t span_of(const ir::Window& window, std::size_t axis, std::int64_t outputs) {
  return (outputs - 1) * window.strides[axis] + (window.sizes[axis] - 1) * window.dilations[axis] + 1;
}

Shape work_of(const Shape& result, const Config& config) {
  return {result[0], ceil_div(result[1], config.tile[0]), ceil_div(result[2], config.tile[1]),
          result[3] / config.lanes};
}

KernelLaunch emit(const Site& site, const Config& config) {
  const PlanarConv conv = planar(site.anchor());
  const ir::Window& window = conv.window;
  const Shape work = work_of(conv.result, config);
  const std::int64_t channels = conv.result[3];
  KernelWriter writer(site, "depthwise");
  ir::Padding padding{{0, 0, 0, 0}, {0, 0, 0, 0}};
  for (const std::size_t axis : {0U, 1U}) {
    const char letter = "yx"[axis];
    writer.define(fmt::format("tile_{}", letter), config.tile[axis]);
    writer.define(fmt::format("window_{}", letter), window.sizes[axis]);
    writer.define(fmt::format("stride_{}", letter), window.strides[axis]);
    writer.define(fmt::format("dilation_{}", letter), window.dilations[axis]);
    const std::int64_t reach = span_of(window, axis, work[axis + 1] * config.tile[axis]);
    padding.before[axis + 1] = window.padding.before[axis];
    padding.after[axis + 1] =
        std::max<std::int64_t>(reach - window.padding.before[axis] - conv.image.shape()[axis + 1], 0);
  }
  writer.size_argument("work", element_count(work));
  writer.size_argument("height", conv.result[1]);
  writer.size_argument("width", conv.result[2]);
  writer.add_coordinates({"image_of", "tile_row_of", "tile_column_of", "vec_of"}, work);

  const ir::Value padded = pad(conv.image, padding, scalar(*conv.image.graph, conv.image.type(), 0));
  const Index channel = vector_index("vec", channels, config.lanes);
  write_loader(writer, "load_x", "int image, int y, int x, int vec", padded,
               {Index::variable("image", padded.size(0), 0), Index::variable("y", padded.size(1), 0),
                Index::variable("x", padded.size(2), 0), channel},
               config.lanes, DataType::F32);
  const std::int64_t taps = element_count(window.sizes);
  write_loader(writer, "load_weights", "int vec, int tap", swap_last_axes(reshape(conv.weights, {channels, taps})),
               {Index::variable("tap", taps, 0), channel}, config.lanes, DataType::F32);
  write_epilogue(
      writer,
      {.batches = conv.result[0], .rows = conv.result[1] * conv.result[2], .columns = channels, .lanes = config.lanes});
  return writer.finish({.blocks = ceil_div(element_count(work), threads), .threads = threads, .resident_blocks = 3});
}

}  // namespace

void add_depthwise(const Site& site, Candidates& candidates) {
  if (!is_depthwise(site.layout->graph, site.anchor_id)) return;
  const PlanarConv conv = planar(site.anchor());
  const std::int64_t taps = element_count(conv.window.sizes);
  const int widest = lanes_for(conv.result[3], site.operand_type == DataType::F16 ? 8 : 4);
  constexpr std::array<std::array<std::int64_t, 2>, 9> tiles{
      {{1, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 2}, {4, 4}, {1, 7}, {2, 7}}};
  for (int lanes = widest; lanes >= std::min(widest, 2); lanes /= 2) {
    for (const auto& tile : tiles) {
      const Config config{lanes, tile};
      const std::int64_t results = tile[0] * tile[1];
      const std::int64_t span_x = span_of(conv.window, 1, tile[1]);
      const std::int64_t registers = (results + span_x + (tile[0] > 1 ? tile[0] * conv.window.sizes[1] : 1)) * lanes;
      if (results > 1 && (registers > 150 || results * lanes * taps > 1600)) continue;

      const std::int64_t loads = results > 1 ? span_of(conv.window, 0, tile[0]) * span_x : taps;
      const auto instructions =
          static_cast<double>(40 + results * (lanes * (taps + 4) + 8) + loads * (lanes + 3) + taps * (2 + lanes / 8));
      const auto lines = static_cast<double>(loads * std::max(lanes / 2, 1) + taps * lanes);
      const double warps =
          static_cast<double>(element_count(work_of(conv.result, config))) / 32 / site.layout->target.multiprocessors;
      const double busy = warps * std::max(instructions / 4, lines);
      const double cycles = cost::staging(site, site.anchor().count()) + busy + 2 * instructions;
      candidates.push_back({fmt::format("depthwise/{}x{}x{}", tile[0], tile[1], lanes), cycles,
                            [config](const Site& at) { return Steps{emit(at, config)}; }});
    }
  }
}

}  // namespace hasten::cuda
