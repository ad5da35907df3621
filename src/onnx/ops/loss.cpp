// The two classification losses.
#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

// `x` holds the logarithms of probabilities, with the classes last.
Value likelihood_loss(const OnnxNode& node, Value x) {
  const Value target = as_indices(node.input(1));
  const Value counts = node.has("ignore_index")
                           ? unary(Op::Not, equal(target, int_scalar(node.graph(), node.integer("ignore_index"))))
                           : splat(node.graph(), DataType::Bool, target.shape(), 1);
  const Value label = zero_unless(counts, target);
  const Value weight =
      zero_unless(counts, node.has_input(2) ? gather(widened(node.input(2)), label, 0) : scalar_like(x, 1));
  const Value loss = -zero_unless(counts, drop_axes(take_along_axis(x, insert_axis(label, -1), -1), {-1})) * weight;

  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Value terms) { return reshape(sum(terms, sequence(0, terms.rank())), {}); };
  return reduction == "none" ? loss : reduction == "sum" ? total(loss) : total(loss) / total(weight);
}

Value negative_log_likelihood(const OnnxNode& node, Value x) { return likelihood_loss(node, move_axis(x, 1, -1)); }

Values softmax_cross_entropy(const OnnxNode& node) {
  const DataType type = node.input(0).type();
  const Value logarithms = log_softmax(move_axis(widened(node.input(0)), 1, -1));
  return {cast(likelihood_loss(node, logarithms), type), cast(move_axis(logarithms, -1, 1), type)};
}

constexpr Operator rows[] = {
    {"NegativeLogLikelihoodLoss", 12, rounded_once<negative_log_likelihood>, "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy, "ignore_index reduction"},
};

}  // namespace

std::span<const Operator> loss_operators() { return rows; }

}  // namespace hasten::onnx
