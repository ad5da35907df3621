#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "ir/graph.h"
#include "runtime/backend.h"

namespace hasten::jit {

// What a back end makes of one traced and optimised graph.
class Plan {
 public:
  virtual ~Plan() = default;
};

// Why the tracer cannot take the model, naming all unsupported operators at once, or nothing if it can.
std::optional<std::string> why_not_traceable(const onnx::Model& model);

// One plan for each set of input shapes, and for the values of any input that decides a shape. Thread-safe.
// It is bounded, and drops the plan that was used longest ago.
class PlanCache {
 public:
  using MakePlan = std::function<std::shared_ptr<Plan>(ir::Graph graph, const Call& call)>;
  // Copies an input of the call to the host.
  using ReadInput = std::function<Array(const Tensor& input, const Call& call)>;

  PlanCache(std::shared_ptr<const onnx::Model> model, MakePlan make_plan, ReadInput read_input);
  ~PlanCache();

  std::shared_ptr<Plan> plan_for(const Call& call);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hasten::jit
