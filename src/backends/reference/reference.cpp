#include "backends/reference/reference.h"

#include <algorithm>
#include <vector>

#include "eval/evaluate.h"
#include "hasten/options.h"
#include "jit/runner.h"

namespace hasten {
namespace {

struct GraphPlan : jit::Plan {
  explicit GraphPlan(ir::Graph graph) : graph(std::move(graph)) {}

  const ir::Graph graph;
};

std::shared_ptr<jit::Plan> make_plan(ir::Graph graph, const Call&) {
  return std::make_shared<GraphPlan>(std::move(graph));
}

Array view_of(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), {std::shared_ptr<void>(), static_cast<const std::byte*>(tensor.data())}};
}

Array read_input(const Tensor& input, const Call&) { return view_of(input); }

void run_graph(const ir::Graph& graph, const Call& call, int threads) {
  std::vector<Array> inputs(call.inputs.size());
  std::ranges::transform(call.inputs, inputs.begin(), view_of);
  const std::vector<Array> results = eval::evaluate(graph, graph.outputs, inputs, threads);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor& output = call.outputs.obtain(i, results[i].type, results[i].shape);
    std::copy_n(results[i].data.get(), output.bytes(), static_cast<std::byte*>(output.data()));
  }
}

class ReferenceExecutor : public Executor {
 public:
  ReferenceExecutor(jit::PlanCache& plans, Services& services)
      : runner_(plans, services, [threads = services.threads()](const auto& plan, const Call& call) {
          run_graph(static_cast<const GraphPlan&>(*plan).graph, call, threads);
        }) {}

  void run(const Call& call) override { runner_.run(call); }

 private:
  jit::Runner runner_;
};

class ReferenceProgram : public Program {
 public:
  explicit ReferenceProgram(const BuildRequest& request)
      : services_(request.services), plans_(request.model, make_plan, read_input) {}

  std::unique_ptr<Executor> make_executor() override { return std::make_unique<ReferenceExecutor>(plans_, *services_); }

 private:
  std::shared_ptr<Services> services_;
  jit::PlanCache plans_;
};

class ReferenceBackend : public Backend {
 public:
  std::optional<std::string> why_unavailable() const override { return {}; }

  std::optional<std::string> why_not(const BuildRequest& request) const override {
    const Device device = request.services->device();
    if (device.kind != Device::Kind::Cpu) return "it runs only on the CPU, not on " + name_of(device);
    const std::string precision = request.options.get("precision");
    if (precision != "fp32") return "it supports only precision fp32, not " + precision;
    return jit::why_not_traceable(*request.model);
  }

  std::unique_ptr<Program> compile(const BuildRequest& request) const override {
    return std::make_unique<ReferenceProgram>(request);
  }
};

}  // namespace

const Backend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

}  // namespace hasten
