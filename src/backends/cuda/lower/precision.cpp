#include "backends/cuda/lower/precision.h"

#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"

namespace hasten::cuda {
namespace {

using ir::Op;

constexpr double largest_half = 65504;
// Masks are built from scalars or small tables. Reading every weight on each new shape would cost too much.
constexpr std::int64_t most_elements_read = 64;

bool exceeds_half(const ir::Node& constant) {
  if (element_count(constant.shape) > most_elements_read) return false;
  return std::ranges::any_of(eval::to_doubles(constant.get<ir::Data>().array),
                             [](double value) { return std::abs(value) > largest_half; });
}

}  // namespace

Precision::Precision(const ir::Graph& graph, bool allow_half) : graph_(graph), allow_half_(allow_half) {
  if (!allow_half) return;
  compared_.resize(static_cast<std::size_t>(graph.size()));
  for (ir::NodeId id = graph.size(); id-- > 0;) {
    const Op op = graph[id].op;
    if (op != Op::Equal && op != Op::Less && op != Op::LessEqual && !(is_view(op) && compared_[id])) continue;
    for (const ir::NodeId operand : graph[id].operands) compared_[operand] = true;
  }
  kinds_.reserve(static_cast<std::size_t>(graph.size()));
  for (ir::NodeId id = 0; id < graph.size(); ++id) kinds_.push_back(classify(id));
}

Precision::Kind Precision::classify(ir::NodeId id) const {
  const ir::Node& node = graph_[id];
  if (!is_float(node.type)) return Kind::Neutral;
  Kind joined = Kind::Neutral;
  for (const ir::NodeId operand : node.operands) {
    // A bound or a fill may be infinite without making the result so.
    const bool is_bound = (node.op == Op::Min || node.op == Op::Max || node.op == Op::Pad) && graph_[operand].constant;
    if (!is_bound) joined = std::max(joined, kind(operand));
  }
  if (node.op == Op::Constant) return exceeds_half(node) ? Kind::Mask : Kind::Neutral;
  if (node.constant) return joined == Kind::Mask ? Kind::Mask : Kind::Neutral;

  const Kind unrounded = joined == Kind::Narrow ? Kind::Plain : joined;
  switch (node.op) {
    case Op::Input: return Kind::Plain;
    case Op::Cast: {
      const DataType from = graph_[node.operands[0]].type;
      return is_float(from) ? joined : size_of(from) == 1 ? Kind::Plain : Kind::Exact;
    }
    case Op::MatMul:
    case Op::Conv:
      return operand_type(id) == DataType::F16 ? Kind::Narrow : joined == Kind::Exact ? joined : Kind::Plain;
    case Op::Softmax:
    case Op::Normalize:
    case Op::Attention: return Kind::Narrow;
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh:
    case Op::Sigmoid: return joined == Kind::Narrow ? joined : Kind::Plain;
    // These leave f16's range with ordinary operands.
    case Op::Exp: return Kind::Plain;
    case Op::Pow:
    case Op::ReduceProd: return unrounded;
    // A pooling window has too few terms for that.
    case Op::ReduceSum:
      return graph_[node.operands[0]].op == Op::Unfold &&
                     element_count(graph_[node.operands[0]].get<ir::Window>().sizes) <= 9
                 ? joined
                 : unrounded;
    // ArgMax looks for the extreme among the elements, which may lie in memory unrounded.
    case Op::ReduceMin:
    case Op::ReduceMax: return compared_[id] ? unrounded : joined;
    case Op::Mul: return node.operands[0] == node.operands[1] ? unrounded : joined;
    case Op::Div: return graph_[node.operands[1]].constant ? joined : unrounded;
    default: return joined;
  }
}

DataType Precision::storage_type(ir::NodeId id) const {
  const DataType type = graph_[id].type;
  return allow_half_ && type == DataType::F32 && kind(id) == Kind::Narrow ? DataType::F16 : type;
}

DataType Precision::operand_type(ir::NodeId id) const {
  const ir::Node& node = graph_[id];
  if (node.type == DataType::F16) return DataType::F16;
  if (!allow_half_ || node.type != DataType::F32) return DataType::F32;
  const Kind joined = std::max(kind(node.operands[0]), kind(node.operands[1]));
  return joined == Kind::Exact || joined == Kind::Mask ? DataType::F32 : DataType::F16;
}

}  // namespace hasten::cuda
