#include "passes/match.h"
#include "passes/passes.h"

namespace hasten::passes {
namespace {

// Without the subtraction the model overflows where a Softmax does not, so that spelling is left alone.
std::optional<Value> as_softmax(Rewriter& rewriter, Value old) {
  if (old.op() != Op::Div || !may_be_composite(old)) return {};
  const Value powers = old.operand(0);
  if (powers.op() != Op::Exp || powers.operand(0).op() != Op::Sub) return {};
  const Value x = powers.operand(0).operand(0);
  const Value peaks = powers.operand(0).operand(1);
  const Value totals = old.operand(1);
  const Value sum = unbroadcast(totals);
  if (!is_row_statistic(sum, Op::ReduceSum, powers, totals) ||
      !is_row_statistic(unbroadcast(peaks), Op::ReduceMax, x, totals))
    return {};
  return reshape(softmax(as_rows(rewriter.mapped(x), sum)), old.shape());
}

}  // namespace

ir::Graph find_softmax(ir::Graph graph) { return rewrite(std::move(graph), as_softmax); }

}  // namespace hasten::passes
