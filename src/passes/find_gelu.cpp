#include <numbers>

#include "passes/match.h"
#include "passes/passes.h"

namespace hasten::passes {
namespace {

// If `gate` is c (1 + erf(x / sqrt 2)), then x and c.
std::optional<Scaled> as_gate(Value gate) {
  const auto [sum, outer] = without_scales(gate);
  if (sum.op() != Op::Add) return {};
  const auto [erf, inner] = without_scales(sum.operand(0));
  if (erf.op() != Op::Erf || splat_value(sum.operand(1)) != inner) return {};

  // x may have a factor of its own, so this stops as soon as it has the right one.
  Scaled argument{erf.operand(0)};
  while (!is_about(argument.factor, 1 / std::numbers::sqrt2, gate.type())) {
    const std::optional<Scaled> step = as_scaled(argument.value);
    if (!step) return {};
    argument = {step->value, argument.factor * step->factor};
  }
  return Scaled{argument.value, outer * inner};
}

// The gate of the tanh form. 1 + tanh(u) is 2 sigmoid(2 u), which is cheaper and does not cancel where u is negative.
std::optional<Value> as_sigmoid(Rewriter& rewriter, Value old) {
  if (old.op() != Op::Add || old.operand(0).op() != Op::Tanh || splat_value(old.operand(1)) != 1.0 ||
      !rewriter.has_one_use(old.operand(0))) {
    return {};
  }
  return unary(Op::Sigmoid, rewriter.mapped(old.operand(0).operand(0)) * 2.0) * 2.0;
}

std::optional<Value> as_gelu(Rewriter& rewriter, Value old) {
  if (!may_be_composite(old)) return {};
  if (const std::optional<Value> gate = as_sigmoid(rewriter, old)) return gate;
  const auto [product, outer] = without_scales(old);
  if (product.op() != Op::Mul) return {};
  for (const std::size_t side : {0, 1}) {
    const std::optional<Scaled> gate = as_gate(product.operand(side));
    if (!gate) continue;
    const Scaled x = without_scales(gate->value);
    const Scaled gated = without_scales(product.operand(1 - side));
    if (gated.value == x.value && is_about(outer * gate->factor * gated.factor / x.factor, 0.5, DataType::F32)) {
      return unary(Op::Gelu, rewriter.mapped(gate->value));
    }
  }
  return {};
}

}  // namespace

ir::Graph find_gelu(ir::Graph graph) { return rewrite(std::move(graph), as_gelu); }

}  // namespace hasten::passes
