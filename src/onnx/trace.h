#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "onnx/operators.h"

namespace hasten::onnx {

struct Model;

// Turns a model into graphs of primitives, one for each set of input shapes. Many threads may trace at once.
class Tracer {
 public:
  // Does all that needs no sizes: resolves names, finds operators, and traces the nodes that depend on no input.
  // Refuses a model that is ill-formed, or in which `find_unsupported` finds something.
  explicit Tracer(std::shared_ptr<const Model> model);

  // `shapes` has one entry for each input of the model. Where the value of an input decides a shape, `read_input` is
  // called for it, and the graph is right only for that value.
  ir::Graph trace(std::span<const Shape> shapes, const InputReader& read_input) const;

 private:
  // Each named value of the model has a slot, which holds its node while a trace lasts.
  using Slot = std::int32_t;
  static constexpr Slot left_out = -1;

  struct Step {
    std::int32_t node_index;
    const Operator* row;
    std::vector<Slot> inputs, outputs;
  };

  struct State {
    ir::Graph graph;
    std::vector<ir::NodeId> slots;
  };

  void run(const Step& step, State& state, const InputReader& read_input) const;

  std::shared_ptr<const Model> model_;
  std::int64_t opset_;
  // Where every trace starts from.
  State constants_;
  std::vector<Step> steps_;
  std::vector<Slot> inputs_, outputs_;
};

}  // namespace hasten::onnx
