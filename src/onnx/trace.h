#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "ir/graph.h"
#include "onnx/graph_break.h"
#include "onnx/script.h"

namespace hasten::onnx {

// Gives the elements of the piece's input at `position`.
using InputReader = std::function<Array(std::size_t position)>;

// As much of a model as can run before the tracer needs one of its results. Most models are one piece.
struct Piece {
  ir::Graph graph;
  // Absent in the last piece, whose outputs are the model's.
  std::optional<Handover> handover;
};

// Turns a model into graphs of primitives, one for each set of input shapes. Many threads may trace at once.
class Tracer {
 public:
  // Does all that needs no sizes: resolves names, finds operators, and traces the nodes that depend on no input.
  // Refuses a model that is ill-formed, or in which `find_unsupported` finds something.
  explicit Tracer(std::shared_ptr<const Model> model);

  // Whether the first piece takes a DrawKey after the model's inputs. `shapes` leaves it out, and it is never read.
  bool draws() const { return script_.draw_key != left_out; }

  // Starts at `from`, or if that is null at the model's inputs. `shapes` has one entry for each input of the piece.
  // Where the value of an input decides a shape or a branch, `read_input` is called for it, and the piece is right only
  // for that value.
  Piece trace_piece(const Resumption* from, std::span<const Shape> shapes, const InputReader& read_input) const;
  // The whole model. Refuses one that takes several pieces.
  ir::Graph trace(std::span<const Shape> shapes, const InputReader& read_input) const;

 private:
  std::shared_ptr<const Model> model_;
  Script script_;
  // Where every trace starts from, and the steps that it has behind it.
  TraceState constants_;
  std::vector<bool> traced_once_;
};

}  // namespace hasten::onnx
