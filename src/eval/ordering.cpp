// The primitives whose order of work depends on data.
#include <algorithm>
#include <numeric>

#include "eval/kernels.h"
#include "eval/scalar.h"
#include "ir/elements.h"

namespace hasten::eval {
namespace {

template <typename T>
const T* elements_of(const View& dense) {
  return reinterpret_cast<const T*>(dense.data.get());
}

template <typename T>
T merged(std::int64_t rule, T old, T update) {
  switch (rule) {
    case ir::Merge::Add: return sum(old, update);
    case ir::Merge::Mul: return product(old, update);
    case ir::Merge::Min: return least(old, update);
    case ir::Merge::Max: return greatest(old, update);
    default: return update;
  }
}

bool overlaps(const float* a, const float* b, float threshold) {
  const float height = std::fmin(a[2], b[2]) - std::fmax(a[0], b[0]);
  const float width = std::fmin(a[3], b[3]) - std::fmax(a[1], b[1]);
  const auto area = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float shared = height * width;
  return height > 0 && width > 0 && shared / (area(a) + area(b) - shared) > threshold;
}

}  // namespace

View run_sort(const ir::Node& node, const View& x, int threads) {
  const View keys = converted(x, ir::wide_type(x.type), threads);
  const Output output(node.type, node.shape);
  const std::int64_t length = node.shape.back();
  const bool descending = node.get<ir::Order>().descending;
  parallel_ranges(x.count() / length, 16 * length, threads, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      // One comparison for all types, so that the sort is compiled once.
      std::function<bool(std::int64_t, std::int64_t)> less;
      with_wide_type(keys.type, [&]<typename T>(T) {
        less = [key = elements_of<T>(keys) + (row * length)](std::int64_t a, std::int64_t b) {
          return key[a] < key[b] || (std::isnan(key[b]) && !std::isnan(key[a]));
        };
      });
      auto* order = reinterpret_cast<std::int64_t*>(output.at(row * length));
      std::iota(order, order + length, std::int64_t{0});
      std::stable_sort(order, order + length,
                       [&](std::int64_t a, std::int64_t b) { return descending ? less(b, a) : less(a, b); });
    }
  });
  return output.view;
}

View run_scatter(const ir::Node& node, Operands operands, int threads) {
  const DataType wide = ir::wide_type(node.type);
  const Output output(wide, node.shape);
  Reader(operands[0]).read(0, output.view.count(), wide, output.data);
  const View rows = densified(operands[1], threads);
  const View updates = converted(operands[2], wide, threads);
  const std::int64_t width = node.shape[1];
  const std::int64_t rule = node.get<ir::Merge>().rule;
  with_wide_type(wide, [&]<typename T>(T) {
    const T* update = elements_of<T>(updates);
    for (const std::int64_t row : std::span(elements_of<std::int64_t>(rows), rows.count())) {
      if (row >= 0 && row < node.shape[0]) {
        T* target = reinterpret_cast<T*>(output.at(row * width));
        std::transform(target, target + width, update, target, [&](T a, T b) { return merged(rule, a, b); });
      }
      update += width;
    }
  });
  return converted(output.view, node.type, threads);
}

View run_suppress(const ir::Node& node, const View& boxes, const View& counts, int threads) {
  const View corners = densified(boxes, threads);
  const View limits = densified(counts, threads);
  const auto& overlap = node.get<ir::Overlap>();
  const std::int64_t length = node.shape[1];
  const Output output(node.type, node.shape);
  std::fill_n(output.data, output.view.count(), std::byte{0});
  parallel_ranges(node.shape[0], 16 * length, threads, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      std::vector<const float*> kept;
      const std::int64_t count = std::min(elements_of<std::int64_t>(limits)[row], length);
      for (std::int64_t index = 0; index < count && std::ssize(kept) < overlap.most; ++index) {
        const float* box = elements_of<float>(corners) + (4 * ((row * length) + index));
        const auto hides = [&](const float* other) {
          return overlaps(other, box, static_cast<float>(overlap.threshold));
        };
        if (std::ranges::any_of(kept, hides)) continue;
        kept.push_back(box);
        *output.at((row * length) + index) = std::byte{1};
      }
    }
  });
  return output.view;
}

}  // namespace hasten::eval
