#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/value.h"

namespace hasten::onnx {

struct Node;

using ir::Ints;
using ir::Op;
using ir::Value;

// Gives the elements of the model's input at `position`.
using InputReader = std::function<Array(std::size_t position)>;

// A Constant for a tensor stored in the model. A large one is never read: its identity comes from `place`, which must
// be unique in the model.
Value stored_constant(ir::Graph& graph, const Array& array, std::int64_t place);

// One node of the model, as its operator sees it while it is traced. Each call refuses what is missing or ill-typed.
class OnnxNode {
 public:
  // An input that is left out has no graph.
  OnnxNode(const Node& node, std::int64_t opset, ir::Graph& graph, std::span<const Value> inputs,
           const InputReader& read_input)
      : node_(node), opset_(opset), graph_(graph), inputs_(inputs), read_input_(read_input) {}

  std::int64_t opset() const { return opset_; }
  ir::Graph& graph() const { return graph_; }

  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index].graph != nullptr; }
  Value input(std::size_t index) const;
  // For operators that take one or more.
  std::span<const Value> inputs() const;
  std::size_t output_count() const;
  bool wants_output(std::size_t index) const;

  // The elements of an input. If they derive from inputs of the model, the trace holds only for those inputs' values.
  Array known(std::size_t index) const;
  Ints known_ints(std::size_t index) const;
  std::vector<double> known_reals(std::size_t index) const;
  std::int64_t known_int(std::size_t index) const;
  double known_real(std::size_t index) const;

  // Attributes. One that has no `fallback` is required.
  bool has(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  Ints integers(std::string_view name, std::optional<Ints> fallback = {}) const;
  std::vector<double> reals(std::string_view name) const;
  std::string_view text(std::string_view name) const;
  // One of `allowed`, the first of which is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> allowed) const;
  DataType data_type(std::string_view name, std::optional<DataType> fallback = {}) const;
  Value tensor(std::string_view name) const;
  // A list that older opsets give as an attribute, and newer ones as an input.
  Ints list(std::string_view name, std::size_t index, std::optional<Ints> fallback = {}) const;

 private:
  const Node& node_;
  std::int64_t opset_;
  ir::Graph& graph_;
  std::span<const Value> inputs_;
  const InputReader& read_input_;
};

}  // namespace hasten::onnx
