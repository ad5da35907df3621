#include <algorithm>

#include "passes/match.h"
#include "passes/passes.h"

namespace hasten::passes {
namespace {

bool all_equal(const ir::Ints& values, std::int64_t value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

std::optional<Value> conv_as_matmul(Rewriter& rewriter, Value old) {
  if (old.op() != Op::Conv) return {};
  const auto& window = old.node().get<ir::Window>();
  if (window.groups != 1 || !all_equal(window.sizes, 1) || !all_equal(window.strides, 1) ||
      !all_equal(window.padding.before, 0) || !all_equal(window.padding.after, 0)) {
    return {};
  }
  const Value weights = rewriter.mapped(old.operand(1));
  return matmul(rewriter.mapped(old.operand(0)), swap_last_axes(reshape(weights, {weights.size(0), weights.size(-1)})));
}

}  // namespace

ir::Graph multiply_pointwise_convs(ir::Graph graph) { return rewrite(std::move(graph), conv_as_matmul); }

}  // namespace hasten::passes
