#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "backends/cuda/families/families.h"
#include "backends/cuda/families/product.h"

namespace hasten::cuda {
namespace {

constexpr std::int64_t step_depth = 64;
constexpr int parcel_bytes = 1024;
constexpr int most_stages = 16;

struct Config {
  int strips = 1, columns = 32, consumers = 1;
  bool alternate = false;
  int split = 1, multicast = 1;
  // How many blocks share a multiprocessor, of this kernel or of the ones before and after it.
  int resident = 1;

  int sharing() const { return alternate ? 1 : consumers; }
  int rows() const { return 64 * strips * sharing(); }
  int sum_registers() const { return strips * columns / 2; }
  int stage_bytes() const { return (rows() + columns) * 128; }
  int inbox_bytes() const {
    return split == 1 ? 0 : static_cast<int>(round_up(rows() * columns / 256, split)) * parcel_bytes;
  }
  int threads() const { return consumers == 2 && resident == 1 ? 384 : 128 * consumers + 32; }
  // A quarter of the register file serves every fourth warp.
  int registers() const {
    return threads() == 384 ? 232
                            : std::min(512 / static_cast<int>(ceil_div(threads() / 32 * resident, 4)) / 8 * 8, 248);
  }
  std::string name() const {
    return fmt::format("wgmma/{}x{}{}k{}m{}r{}", rows(), columns,
                       alternate        ? "a"
                       : consumers == 2 ? "c"
                                        : "",
                       split, multicast, resident);
  }
};

// Whether the copy engine can gather the windows. Its limits on padding, taps and strides are for two dimensions.
bool has_copyable_windows(ir::Value x) {
  if (x.op() != ir::Op::Conv || x.rank() > 4 || x.operand(0).size(-1) % 8 != 0) return false;
  const auto& window = x.node().get<ir::Window>();
  for (std::size_t axis = 0; axis < window.sizes.size(); ++axis) {
    const std::int64_t reach = (window.sizes[axis] - 1) * window.dilations[axis];
    if (std::max({reach, window.padding.before[axis], window.padding.after[axis]}) > 127 || window.strides[axis] > 8)
      return false;
  }
  return true;
}

// A product with a configuration.
struct Launch {
  Launch(const Site& site, const Product& product, const Config& config) {
    const Target& target = site.layout->target;
    const std::int64_t depth = has_copyable_windows(product.anchor) ? product.anchor.operand(0).size(-1) : product.k;
    steps = product.k / depth * ceil_div(depth, step_depth);
    tiles = {ceil_div(product.m, config.rows() * config.multicast), ceil_div(product.n, config.columns)};
    const std::int64_t room = std::int64_t{target.multiprocessors} * config.resident / config.multicast;
    const std::int64_t clusters = config.split > 1 ? element_count(tiles) : std::min(element_count(tiles), room);
    blocks = clusters * config.split * config.multicast;
    tiles_each = ceil_div(element_count(tiles), clusters);
    // The driver keeps 1 KiB of each block's share.
    const int bytes =
        (target.shared_bytes_per_block + 1024) / config.resident - 1024 - config.inbox_bytes() - barrier_bytes;
    steps_each = ceil_div(steps, config.split) * tiles_each;
    stages = static_cast<int>(std::min<std::int64_t>({bytes / config.stage_bytes(), steps_each, most_stages}));
  }

  static constexpr int barrier_bytes = 8 + 16 * most_stages;
  std::int64_t steps, blocks, tiles_each, steps_each;
  Shape tiles;
  int stages;
};

// Describes the left operand to the copy engine, and gives the right one with its depth to match.
ir::Value write_windows(KernelWriter& writer, const Product& product, const Config& config, Steps& steps) {
  const PlanarConv conv = planar(product.anchor);
  const ir::Window& window = conv.window;
  const StridedView view = view_or_stage(writer.site(), conv.image, DataType::F16, steps);
  writer.tensor_map_argument("a_map", view.buffer, view.first_element,
                             {conv.image.shape(), view.strides, config.rows(), window});

  // A tile may start past the last image, where the copy engine gives zeros.
  const Shape pixels{conv.result[0] + 2 * config.rows(), conv.result[1], conv.result[2]};
  const Position pixel = unflatten(Index::variable("i", element_count(pixels), 0), pixels);
  writer.add_index_function("image_of", pixel[0]);
  writer.add_index_function("y_of", pixel[1] * window.strides[0] + -window.padding.before[0]);
  writer.add_index_function("x_of", pixel[2] * window.strides[1] + -window.padding.before[1]);
  const Shape depth{window.sizes[0], window.sizes[1], ceil_div(conv.image.size(3), step_depth)};
  const Position step = unflatten(Index::variable("i", element_count(depth), 0), depth);
  writer.add_index_function("tap_y_of", step[0] * window.dilations[0]);
  writer.add_index_function("tap_x_of", step[1] * window.dilations[1]);
  writer.add_index_function("channel_of", step[2] * step_depth);
  return reshape(pad_last_axis(conv.weights, step_depth), {1, product.n, element_count(depth) * step_depth});
}

ir::Value write_rows(KernelWriter& writer, const Product& product, const Config& config, Steps& steps) {
  const ir::Value a = pad_last_axis(reshape(product.left(), {product.m, product.k}), 8);
  const StridedView view = view_or_stage(writer.site(), a, DataType::F16, steps);
  writer.tensor_map_argument("a_map", view.buffer, view.first_element, {a.shape(), view.strides, config.rows()});
  return product.right();
}

Steps emit(const Site& site, const Config& config) {
  const Product product(site.anchor());
  const Launch launch(site, product, config);
  const bool windows = has_copyable_windows(product.anchor);
  Steps steps;
  KernelWriter writer(site, "matmul_wgmma");
  const ir::Value right = (windows ? write_windows : write_rows)(writer, product, config, steps);
  writer.pointer_argument("weights", writer.use_weights(packed(right, DataType::F16)));
  writer.define("windows", windows);
  writer.define("strips", config.strips);
  writer.define("columns", config.columns);
  writer.define("consumers", config.consumers);
  writer.define("alternate", config.alternate);
  writer.define("split", config.split);
  writer.define("multicast", config.multicast);
  writer.size_argument("stages", launch.stages);
  writer.size_argument("steps", launch.steps);
  writer.size_argument("tiles", element_count(launch.tiles));
  writer.add_coordinates({"tile_row_of", "tile_column_of"}, launch.tiles);
  write_product_epilogue(writer, product, 2 * config.strips, config.registers() - config.sum_registers() - 32);
  steps.emplace_back(writer.finish(
      {.blocks = launch.blocks,
       .threads = config.threads(),
       .resident_blocks = config.resident,
       .shared_bytes = launch.stages * config.stage_bytes() + config.inbox_bytes() + Launch::barrier_bytes,
       .cluster = config.split * config.multicast}));
  return steps;
}

double cycles_of(const Site& site, const Product& product, const Config& config, const Launch& launch) {
  const auto together = static_cast<double>(ceil_div(launch.blocks, site.layout->target.multiprocessors));
  // An instruction takes as long as its arithmetic, or as reading its operands from shared memory.
  const double multiply = config.rows() / 16.0 * std::max(config.columns / 2.0, 16 + config.columns / 4.0);
  const double transfer =
      128 * (config.rows() + static_cast<double>(config.columns) / config.multicast) / cost::l2_bytes_per_cycle;
  const double refill = launch.steps_each > launch.stages ? (2 * cost::load + multiply) / (launch.stages - 1) : 0;
  const double step = std::max(together * (std::max(multiply, transfer) + 0.15 * std::min(multiply, transfer)), refill);
  const double main_loop = step * static_cast<double>(ceil_div(launch.steps, config.split));

  const double epilogue = 200 + (10.0 + 2.0 * static_cast<double>(site.members.size())) * config.sum_registers() *
                                    (config.sharing() == 2 ? 1.4 : 1) / config.split;
  const bool overlapped = config.alternate || together > 1;
  const double tile = overlapped ? std::max(main_loop, (main_loop + epilogue * (together > 1 ? together : 1)) / 2)
                                 : main_loop + epilogue;
  const double exchange = config.split > 1 ? 500 + config.inbox_bytes() / 24.0 : 0;
  const double compute = tile * static_cast<double>(launch.tiles_each) + (overlapped ? epilogue : 0) + exchange;
  const double memory =
      cost::memory(site, 2.0 * static_cast<double>(product.anchor.count() + product.anchor.operand(0).count()));
  // A block that fills its multiprocessor cannot start until the kernel before it has left.
  const double late_start = config.resident == 1 ? 500 : 0;
  return cost::launch + 2 * cost::load + late_start + std::max(compute, memory) + 0.2 * std::min(compute, memory);
}

std::vector<Config> all_configs() {
  std::vector<Config> configs;
  for (const int columns : {32, 64, 96, 128, 192, 256}) {
    for (const int strips : {1, 2}) {
      if (strips * columns > 256 + 128 * (columns == 192)) continue;
      for (const int multicast : {1, 2}) {
        if (strips * columns >= 64 * multicast) configs.push_back({strips, columns, 2, true, 1, multicast});
        if (strips * columns >= 128) configs.push_back({strips, columns, 2, false, 1, multicast});
      }
    }
    if (columns > 128) continue;
    for (const int split : {1, 2, 3, 4, 6, 8}) {
      for (const int resident : {1, 2, 3}) {
        configs.push_back({1, columns, 1, false, split, 1, resident});
        if (resident == 1 ? split > 1 || columns < 128 : resident == 2 && columns <= 64)
          configs.push_back({1, columns, 2, false, split, 1, resident});
      }
    }
  }
  return configs;
}

}  // namespace

void add_matmul_wgmma(const Site& site, Candidates& candidates) {
  const Product product(site.anchor());
  const Layout& layout = *site.layout;
  if (!uses_wgmma(layout.target, layout.settings) || site.operand_type != DataType::F16 || product.batches > 1 ||
      !product.anchor.operand(1).node().constant) {
    return;
  }
  const bool windows = has_copyable_windows(product.anchor);
  const bool in_place = (windows || product.anchor.op() == ir::Op::MatMul) &&
                        aligned_view(site, product.anchor.operand(0), DataType::F16);
  const double staging =
      in_place ? 0 : cost::staging(site, windows ? product.anchor.operand(0).count() : product.m * product.k);

  static const std::vector<Config> configs = all_configs();
  for (const Config& config : configs) {
    if (config.columns > product.padded_n ||
        (config.rows() * config.multicast > 64 && config.rows() * config.multicast >= 2 * product.m))
      continue;
    const Launch launch(site, product, config);
    if (launch.stages < std::min<std::int64_t>(launch.steps_each, 3) || launch.steps < config.split) continue;
    if (config.split > 1 && launch.blocks > layout.target.multiprocessors * config.resident) continue;
    if (config.alternate && launch.tiles_each < 2) continue;
    // With all of its work resident at once, a block that could have more memory would not use it.
    if (config.consumers == 1 && config.resident < 3) {
      Config smaller = config;
      ++smaller.resident;
      if (Launch(site, product, smaller).stages == launch.stages && launch.tiles_each == 1) continue;
    }
    candidates.push_back({config.name(), cycles_of(site, product, config, launch) + staging,
                          [config](const Site& at) { return emit(at, config); }});
  }
}

}  // namespace hasten::cuda
