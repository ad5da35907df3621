#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace hasten::cuda {

// Decides which f32 values may be rounded to f16. The graph keeps the model's types, and kernels compute in f32.
class Precision {
 public:
  Precision(const ir::Graph& graph, bool allow_half);

  // The type in which a node's result lies in memory.
  DataType storage_type(ir::NodeId id) const;
  // The type in which a MatMul, Conv or Attention takes its operands.
  DataType operand_type(ir::NodeId id) const;

 private:
  // Where two meet in one operation, the later one wins.
  enum class Kind : std::uint8_t {
    Neutral,  // Constants, and what is not a float.
    Exact,    // Cast from integers: positions and counts, which f16 cannot tell apart above 2,048.
    Plain,    // Stays f32 in memory, but a product may round it.
    Narrow,   // Comes from rounded values, and is stored rounded.
    Mask,     // Holds numbers beyond f16's range on purpose.
  };

  Kind classify(ir::NodeId id) const;
  Kind kind(ir::NodeId id) const { return kinds_[static_cast<std::size_t>(id)]; }

  const ir::Graph& graph_;
  bool allow_half_;
  std::vector<Kind> kinds_;
  // Whether a node, or a view of it, is compared with something.
  std::vector<bool> compared_;
};

}  // namespace hasten::cuda
