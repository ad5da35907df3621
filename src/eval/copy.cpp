#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "eval/view.h"
#include "ir/elements.h"
#include "ir/strides.h"

namespace hasten::eval {
namespace {

// One axis of a copy, with its strides in the source and the target.
struct Loop {
  std::int64_t size = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// Drops axes of size 1, and joins neighbours that are evenly spaced on both sides. Strides are scaled by `unit`.
std::vector<Loop> fewest_loops(const View& source, const ir::Ints& target_strides, std::int64_t unit) {
  std::vector<Loop> loops;
  for (std::size_t axis = 0; axis < source.shape.size(); ++axis) {
    const Loop loop{source.shape[axis], source.strides[axis] * unit, target_strides[axis] * unit};
    if (loop.size == 1) continue;
    if (!loops.empty() && loops.back().from == loop.from * loop.size && loops.back().to == loop.to * loop.size) {
      loops.back() = {loops.back().size * loop.size, loop.from, loop.to};
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

template <std::size_t Bytes>
void copy_cells(const std::byte* source, std::byte* target, Loop rows, Loop columns, std::size_t bytes = Bytes) {
  for (std::int64_t row = 0; row < rows.size; ++row, source += rows.from, target += rows.to) {
    for (std::int64_t column = 0; column < columns.size; ++column) {
      std::memcpy(target + (column * columns.to), source + (column * columns.from), Bytes == 0 ? bytes : Bytes);
    }
  }
}

// A copy of a size that the compiler knows is one move.
void copy_block(const std::byte* source, std::byte* target, Loop rows, Loop columns, std::int64_t cell_bytes) {
  switch (cell_bytes) {
    case 1: return copy_cells<1>(source, target, rows, columns);
    case 2: return copy_cells<2>(source, target, rows, columns);
    case 4: return copy_cells<4>(source, target, rows, columns);
    case 8: return copy_cells<8>(source, target, rows, columns);
    case 16: return copy_cells<16>(source, target, rows, columns);
    default: return copy_cells<0>(source, target, rows, columns, cell_bytes);
  }
}

Loop take_loop(std::vector<Loop>& loops, std::vector<Loop>::iterator which) {
  const Loop loop = *which;
  loops.erase(which);
  return loop;
}

}  // namespace

void copy_strided(const View& source, std::byte* target, const ir::Ints& target_strides, int threads) {
  if (source.count() == 0) return;
  auto cell_bytes = static_cast<std::int64_t>(size_of(source.type));
  std::vector<Loop> loops = fewest_loops(source, target_strides, cell_bytes);
  if (!loops.empty() && loops.back().from == cell_bytes && loops.back().to == cell_bytes) {
    cell_bytes *= take_loop(loops, loops.end() - 1).size;
  }

  // Square tiles over the target's densest axis and the source's use whole cache lines on both sides.
  constexpr std::int64_t tile = 32;
  const Loop columns = loops.empty() ? Loop{} : take_loop(loops, loops.end() - 1);
  const auto spacing = [](const Loop& loop) { return std::abs(loop.from); };
  const Loop rows = loops.empty() ? Loop{} : take_loop(loops, std::ranges::min_element(loops, {}, spacing));
  const std::int64_t bands = (rows.size + tile - 1) / tile;
  std::int64_t tasks = bands;
  for (const Loop& loop : loops) tasks *= loop.size;

  parallel_ranges(tasks, source.count() / tasks, threads, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t row = task % bands * tile;
      const std::byte* from = source.data.get() + (row * rows.from);
      std::byte* to = target + (row * rows.to);
      std::int64_t rest = task / bands;
      for (auto loop = loops.rbegin(); loop != loops.rend(); rest /= loop->size, ++loop) {
        from += rest % loop->size * loop->from;
        to += rest % loop->size * loop->to;
      }
      for (std::int64_t column = 0; column < columns.size; column += tile) {
        copy_block(from + (column * columns.from), to + (column * columns.to),
                   {std::min(tile, rows.size - row), rows.from, rows.to},
                   {std::min(tile, columns.size - column), columns.from, columns.to}, cell_bytes);
      }
    }
  });
}

Reader::Reader(const View& view) : view_{view.type, {}, {}, view.data} {
  std::vector<Loop> loops = fewest_loops(view, ir::dense_strides(view.shape), 1);
  if (loops.empty()) loops.push_back({1, 1, 1});
  for (const Loop& loop : loops) {
    view_.shape.push_back(loop.size);
    view_.strides.push_back(loop.from);
  }
}

void Reader::read(std::int64_t first, std::int64_t count, DataType type, void* target) const {
  if (view_.is_dense())
    return ir::convert(view_.type, view_.data.get() + (first * size_of(view_.type)), type, target, count);
  auto* bytes = static_cast<std::byte*>(target);
  if (type == view_.type) return read_raw(first, count, bytes);
  constexpr std::int64_t chunk = 1024;
  std::array<std::byte, chunk * sizeof(double)> raw;
  for (std::int64_t done = 0; done < count; done += chunk) {
    const std::int64_t length = std::min(chunk, count - done);
    read_raw(first + done, length, raw.data());
    ir::convert(view_.type, raw.data(), type, bytes + (done * size_of(type)), length);
  }
}

void Reader::read_raw(std::int64_t first, std::int64_t count, std::byte* target) const {
  const auto element = static_cast<std::int64_t>(size_of(view_.type));
  const std::size_t rank = view_.shape.size();
  const Loop columns{view_.shape.back(), view_.strides.back() * element, element};
  const Loop rows =
      rank > 1 ? Loop{view_.shape[rank - 2], view_.strides[rank - 2] * element, columns.size * element} : Loop{};
  while (count > 0) {
    const std::byte* source = view_.data.get();
    std::int64_t rest = first;
    for (std::size_t axis = rank; axis-- > 0; rest /= view_.shape[axis])
      source += rest % view_.shape[axis] * view_.strides[axis] * element;

    // Takes what is left of one row, or as many whole rows as lie in one plane.
    const std::int64_t width = std::min(count, columns.size - (first % columns.size));
    const std::int64_t height =
        width < columns.size ? 1 : std::min(count / width, rows.size - (first / width % rows.size));
    if (columns.from == element) {
      copy_block(source, target, {}, {height, rows.from, rows.to}, width * element);
    } else {
      copy_block(source, target, {height, rows.from, rows.to}, {width, columns.from, columns.to}, element);
    }
    first += width * height;
    count -= width * height;
    target += width * height * element;
  }
}

}  // namespace hasten::eval
