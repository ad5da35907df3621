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
using Values = std::vector<Value>;

// A Constant for a tensor stored in the model. A large one is never read: its identity comes from `place`, which must
// be unique in the model.
Value stored_constant(ir::Graph& graph, const Array& array, std::int64_t place);

// One node of the model, as its operator sees it while it is traced. Each call refuses what is missing or ill-typed.
class OnnxNode {
 public:
  struct Operands {
    // An input that is left out has no graph, and nor has a sequence.
    std::span<const Value> tensors;
    // Input 0, if it is a sequence.
    const Values* sequence;
  };

  // `place` is as for `stored_constant`. `reveal` gives the elements of a value that is not constant.
  OnnxNode(const Node& node, std::int64_t opset, std::int64_t place, ir::Graph& graph, Operands operands,
           const std::function<Array(Value)>& reveal)
      : node_(node),
        opset_(opset),
        place_(place),
        graph_(graph),
        inputs_(operands.tensors),
        sequence_(operands.sequence),
        reveal_(reveal) {}

  std::int64_t opset() const { return opset_; }
  std::int64_t place() const { return place_; }
  ir::Graph& graph() const { return graph_; }

  bool has_sequence() const { return sequence_ != nullptr; }
  const Values& sequence() const;
  bool has_input(std::size_t index) const { return index < inputs_.size() && inputs_[index].graph != nullptr; }
  Value input(std::size_t index) const;
  // For operators that take one or more.
  std::span<const Value> inputs() const;
  std::size_t output_count() const;
  bool wants_output(std::size_t index) const;

  // The elements of an input. Unless they are constant, the trace holds only for them, and may have to break first.
  Array known(std::size_t index) const;
  // The same for the one element of an item of the sequence.
  std::int64_t known_item(std::size_t index) const;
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
  std::vector<std::string> texts(std::string_view name) const;
  std::string_view text(std::string_view name) const;
  // One of `allowed`, the first of which is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> allowed) const;
  DataType data_type(std::string_view name, std::optional<DataType> fallback = {}) const;
  Value tensor(std::string_view name) const;
  // A list that older opsets give as an attribute, and newer ones as an input.
  Ints list(std::string_view name, std::size_t index, std::optional<Ints> fallback = {}) const;

 private:
  Array elements_of(Value x) const;

  const Node& node_;
  std::int64_t opset_, place_;
  ir::Graph& graph_;
  std::span<const Value> inputs_;
  const Values* sequence_;
  const std::function<Array(Value)>& reveal_;
};

}  // namespace hasten::onnx
