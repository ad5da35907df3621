#include "passes/match.h"
#include "passes/passes.h"

namespace hasten::passes {
namespace {

// Statistics have one element for each row, so a reshape between two steps on them changes nothing.
Value step_before(Value x) { return skip_reshape(x.operand(0)); }

// If `mean` is the mean of each row of `x`, and `spread` carries it back to the rows, then the sum in it.
std::optional<Value> sum_in_mean(Value mean, Value x, Value spread) {
  // The mean of a narrow type is taken in f32.
  const bool widened = mean.op() == Op::Cast;
  const std::optional<Scaled> scaled = as_scaled(widened ? step_before(mean) : mean);
  if (!scaled) return {};
  const Value sum = skip_reshape(scaled->value);
  if (widened && sum.type() != DataType::F32) return {};
  if (!is_row_statistic(sum, Op::ReduceSum, cast(x, sum.type()), spread)) return {};
  const double inverse_count = static_cast<double>(sum.count()) / static_cast<double>(x.count());
  return is_about(scaled->factor, inverse_count, sum.type()) ? std::optional(sum) : std::nullopt;
}

// What `x` is the square root of, or with `inverse` the inverse square root.
std::optional<Value> radicand(Value x, bool inverse) {
  if (x.op() == Op::Sqrt && !inverse) return step_before(x);
  // A power differs from a root only at -0 and -inf, and a mean of squares is neither.
  if (x.op() == Op::Pow && splat_value(x.operand(1)) == (inverse ? -0.5 : 0.5)) return step_before(x);
  if (x.op() == Op::Div && inverse && splat_value(x.operand(0)) == 1.0)
    return radicand(skip_reshape(x.operand(1)), false);
  return {};
}

// If `variance` is E[x x] - E[x] E[x], perhaps kept from going below 0, then the sum of squares in it.
// `deviations` is x - E[x].
std::optional<Value> squares_in_one_pass(Value variance, Value deviations, Value spread) {
  if (variance.op() == Op::Max && splat_value(variance.operand(1)) == 0.0) variance = step_before(variance);
  if (variance.op() != Op::Sub) return {};
  const Value square = skip_reshape(variance.operand(1));
  const bool is_squared_mean = square.op() == Op::Mul && square.operand(0) == square.operand(1) &&
                               step_before(square) == step_before(deviations.operand(1));
  const Value x = deviations.operand(0);
  return is_squared_mean ? sum_in_mean(step_before(variance), x * x, spread) : std::nullopt;
}

std::optional<Value> normalized(Rewriter& rewriter, Value deviations, Value spread, bool inverse) {
  if (spread.op() != Op::Broadcast) return {};
  std::optional<Value> variance = radicand(step_before(spread), inverse);
  if (!variance) return {};
  const std::optional<double> epsilon = variance->op() == Op::Add ? splat_value(variance->operand(1)) : std::nullopt;
  if (epsilon) variance = step_before(*variance);

  std::optional<Value> total;
  if (deviations.op() == Op::Sub && deviations.operand(1).op() == Op::Broadcast) {
    total = sum_in_mean(step_before(deviations.operand(1)), deviations.operand(0), deviations.operand(1));
  }
  // Equal expressions are one node, so building the squares finds the model's own.
  std::optional<Value> squares = sum_in_mean(*variance, deviations * deviations, spread);
  const bool one_pass = !squares && total;
  if (one_pass) squares = squares_in_one_pass(*variance, deviations, spread);
  if (!squares) return {};
  const bool centred = total && total->shape() == squares->shape();
  if (one_pass && !centred) return {};
  const Value x = rewriter.mapped(centred ? deviations.operand(0) : deviations);
  return reshape(normalize(as_rows(x, *squares), {epsilon.value_or(0), centred}), x.shape());
}

std::optional<Value> as_normalize(Rewriter& rewriter, Value old) {
  if (!may_be_composite(old)) return {};
  if (old.op() == Op::Div) return normalized(rewriter, old.operand(0), old.operand(1), false);
  if (old.op() != Op::Mul) return {};
  const std::size_t spread = old.operand(0).op() == Op::Broadcast ? 0 : 1;
  return normalized(rewriter, old.operand(1 - spread), old.operand(spread), true);
}

}  // namespace

ir::Graph find_normalize(ir::Graph graph) { return rewrite(std::move(graph), as_normalize); }

}  // namespace hasten::passes
