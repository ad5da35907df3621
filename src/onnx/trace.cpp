#include "onnx/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "eval/evaluate.h"
#include "onnx/coverage.h"
#include "onnx/model.h"

namespace hasten::onnx {
namespace {

constexpr ir::NodeId not_traced = -1;

std::string describe_node(const Node& node, std::int32_t index) {
  if (node.name.empty()) return fmt::format("node {} ({})", index, node.op_type);
  return fmt::format("node \"{}\" ({})", node.name, node.op_type);
}

std::string describe_inputs(const Node& node, std::span<const Value> inputs) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].graph == nullptr) continue;
    parts.push_back(fmt::format("\"{}\" {}", node.inputs[i], describe(inputs[i].type(), inputs[i].shape())));
  }
  return parts.empty() ? "" : fmt::format(". It reads {}", fmt::join(parts, ", "));
}

Values apply(const Operator& row, const OnnxNode& node) {
  return std::visit([&](auto trace) { return Values{trace(node)}; }, row.trace);
}

}  // namespace

Tracer::Tracer(std::shared_ptr<const Model> model) : model_(std::move(model)), opset_(model_->default_opset()) {
  if (const auto unsupported = find_unsupported(*model_)) refuse("{}", *unsupported);
  const Graph& source = model_->graph;

  std::unordered_map<std::string_view, Slot> slot_of;
  const auto define = [&](const std::string& name, ir::NodeId id = not_traced) {
    const auto slot = static_cast<Slot>(constants_.slots.size());
    if (!slot_of.emplace(name, slot).second) refuse("the model defines \"{}\" twice", name);
    constants_.slots.push_back(id);
    return slot;
  };
  const auto is_ready = [&](Slot slot) { return slot == left_out || constants_.slots[slot] != not_traced; };

  for (const StoredTensor& tensor : source.initializers) {
    define(tensor.name, stored_constant(constants_.graph, tensor.array, &tensor - source.initializers.data()).id);
  }
  for (const ValueInfo& input : source.inputs) {
    if (!input.type) refuse("input \"{}\" has no type", input.name);
    inputs_.push_back(define(input.name));
  }
  for (std::int32_t index = 0; index < std::ssize(source.nodes); ++index) {
    const Node& node = source.nodes[index];
    Step step{index, find_operator(node.op_type)};
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !slot_of.contains(name)) {
        refuse("{}: it reads \"{}\", which nothing before it defines", describe_node(node, index), name);
      }
      step.inputs.push_back(name.empty() ? left_out : slot_of.at(name));
    }
    for (const std::string& name : node.outputs) step.outputs.push_back(name.empty() ? left_out : define(name));
    if (std::ranges::all_of(step.inputs, is_ready)) {
      run(step, constants_, nullptr);
    } else {
      steps_.push_back(std::move(step));
    }
  }
  for (const ValueInfo& output : source.outputs) {
    if (!slot_of.contains(output.name)) refuse("nothing in the model defines its output \"{}\"", output.name);
    outputs_.push_back(slot_of.at(output.name));
  }
}

void Tracer::run(const Step& step, State& state, const InputReader& read_input) const {
  const Node& node = model_->graph.nodes[step.node_index];
  Values inputs;
  inputs.reserve(step.inputs.size());
  for (const Slot slot : step.inputs) {
    inputs.push_back(slot == left_out ? Value{} : Value{&state.graph, state.slots[slot]});
  }
  state.graph.current_origin = step.node_index;
  try {
    const Values results = apply(*step.row, OnnxNode(node, opset_, state.graph, inputs, read_input));
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == left_out) continue;
      if (i >= results.size()) refuse("unsupported output {} (\"{}\")", i, node.outputs[i]);
      state.slots[step.outputs[i]] = eval::fold_if_small(results[i]).id;
    }
  } catch (const Error& error) {
    fail(error.code(), "{}: {}{}", describe_node(node, step.node_index), error.what(), describe_inputs(node, inputs));
  }
  state.graph.current_origin = -1;
}

ir::Graph Tracer::trace(std::span<const Shape> shapes, const InputReader& read_input) const {
  const Graph& source = model_->graph;
  if (shapes.size() != inputs_.size()) refuse("the model takes {} inputs, not {}", inputs_.size(), shapes.size());

  State state = constants_;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    state.slots[inputs_[i]] = ir::input(state.graph, *source.inputs[i].type, shapes[i]).id;
  }
  for (const Step& step : steps_) run(step, state, read_input);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Value result{&state.graph, state.slots[outputs_[i]]};
    const ValueInfo& declared = source.outputs[i];
    if (declared.type && declared.type != result.type()) {
      refuse("the model declares output \"{}\" as {}, but computes {}", declared.name, name_of(*declared.type),
             describe(result.type(), result.shape()));
    }
    state.graph.outputs.push_back(result.id);
  }
  return std::move(state.graph);
}

}  // namespace hasten::onnx
