#include <algorithm>
#include <numeric>

#include "eval/kernels.h"
#include "eval/scalar.h"
#include "ir/elements.h"

namespace hasten::eval {
namespace {

// The operand, read as [outer, reduced, inner]. The axes after the last reduced one stay innermost, so that
// reads follow memory.
struct Reduction {
  Reader reader;
  std::int64_t reduced;
  std::int64_t inner;
  DataType wide;
};

Reduction plan_reduction(const View& x, const ir::Ints& axes) {
  const std::int64_t inner_axis = axes.empty() ? 0 : axes.back() + 1;
  ir::Ints order;
  for (std::int64_t axis = 0; axis < inner_axis; ++axis) {
    if (!std::ranges::binary_search(axes, axis)) order.push_back(axis);
  }
  std::int64_t reduced = 1;
  for (const std::int64_t axis : axes) {
    order.push_back(axis);
    reduced *= x.shape[axis];
  }
  std::int64_t inner = 1;
  for (std::int64_t axis = inner_axis; axis < std::ssize(x.shape); ++axis) {
    order.push_back(axis);
    inner *= x.shape[axis];
  }
  return {Reader(transposed(x, order)), reduced, inner, is_float(x.type) ? DataType::F64 : ir::wide_type(x.type)};
}

template <typename T, T (*Combine)(T, T)>
void reduce_range(const Reduction& reduction, std::int64_t begin, std::int64_t end, const Output& output) {
  const auto& [reader, reduced, inner, wide] = reduction;
  const std::int64_t rows_per_read = std::clamp<std::int64_t>(1024 / inner, 1, reduced);
  std::vector<T> totals(inner);
  std::vector<T> rows(rows_per_read * inner);
  for (std::int64_t outer = begin; outer < end; ++outer) {
    reader.read(outer * reduced * inner, inner, wide, totals.data());
    for (std::int64_t row = 1; row < reduced; row += rows_per_read) {
      const std::int64_t count = std::min(rows_per_read, reduced - row) * inner;
      reader.read(((outer * reduced) + row) * inner, count, wide, rows.data());
      if (inner == 1) {
        // A single total can stay in a register.
        totals[0] =
            std::accumulate(rows.begin(), rows.begin() + count, totals[0], [](T a, T b) { return Combine(a, b); });
        continue;
      }
      for (std::int64_t first = 0; first < count; first += inner) {
        for (std::int64_t index = 0; index < inner; ++index)
          totals[index] = Combine(totals[index], rows[first + index]);
      }
    }
    ir::convert(wide, totals.data(), output.view.type, output.at(outer * inner), inner);
  }
}

}  // namespace

View run_reduction(const ir::Node& node, const View& x, int threads) {
  const Reduction reduction = plan_reduction(x, node.get<ir::Axes>().axes);
  const Output output(node.type, node.shape);
  const std::int64_t outer = output.view.count() / reduction.inner;
  parallel_ranges(outer, x.count() / outer, threads, [&](std::int64_t begin, std::int64_t end) {
    with_wide_type(reduction.wide, [&]<typename T>(T) {
      switch (node.op) {
        case ir::Op::ReduceSum: return reduce_range<T, sum<T>>(reduction, begin, end, output);
        case ir::Op::ReduceProd: return reduce_range<T, product<T>>(reduction, begin, end, output);
        case ir::Op::ReduceMin: return reduce_range<T, least<T>>(reduction, begin, end, output);
        default: return reduce_range<T, greatest<T>>(reduction, begin, end, output);
      }
    });
  });
  return output.view;
}

}  // namespace hasten::eval
