#include "backends/cuda/run/executor.h"

#include <algorithm>
#include <list>
#include <utility>

#include "backends/cuda/run/launcher.h"
#include "base/fail.h"
#include "jit/runner.h"

namespace hasten::cuda {
namespace {

using gpu::check;
using gpu::driver;

constexpr std::size_t most_graphs = 64;

void free_pinned(std::int32_t* memory) { driver().cuMemFreeHost(memory); }

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(Workshop& workshop, jit::PlanCache& plans)
      : workshop_(workshop), runner_(plans, *workshop.services, [this](const auto& plan, const Call& call) {
          run_plan(std::static_pointer_cast<const Plan>(plan), call);
        }) {
    void* word = nullptr;
    check(driver().cuMemHostAlloc(&word, sizeof(std::int32_t), CU_MEMHOSTALLOC_DEVICEMAP), "allocate pinned memory");
    fault_.reset(static_cast<std::int32_t*>(word));
    *fault_ = 0;
  }

  void run(const Call& call) override { runner_.run(call); }

  void run_plan(const std::shared_ptr<const Plan>& plan, const Call& call) {
    auto* const stream = static_cast<CUstream>(call.stream);
    ports_.inputs.clear();
    ports_.outputs.clear();
    for (const Tensor& input : call.inputs) ports_.inputs.push_back(input.data());
    for (const auto& [type, shape] : plan->outputs)
      ports_.outputs.push_back(call.outputs.obtain(ports_.outputs.size(), type, shape).data());
    if (plan->schedule.steps.empty()) return;

    const bool captured = gpu::is_capturing(stream);
    reserve(plan->schedule.arena_bytes, captured);
    const auto known = std::ranges::find(instances_, plan, &Instance::plan);
    const bool used_before = known != instances_.end();
    if (used_before) {
      instances_.splice(instances_.begin(), instances_, known);
    } else {
      instances_.push_front({plan, Launcher(plan->schedule, arena_.get(), fault_.get(), ports_)});
      if (instances_.size() > most_graphs) instances_.pop_back();
    }

    Launcher& launcher = instances_.front().launcher;
    launcher.rebind(ports_);
    if (captured) pin(plan);
    // A shape that is seen once is not worth a graph.
    if (captured || !used_before || !workshop_.settings.graphs) return launcher.launch(stream);
    if (!launcher.has_graph()) launcher.capture(capture_stream_.get());
    launcher.replay(stream);
  }

  void check_finished() override {
    if (std::exchange(*fault_, 0) != 0) refuse("an index is out of range for the tensor that it indexes");
  }

 private:
  struct Instance {
    std::shared_ptr<const Plan> plan;
    Launcher launcher;
  };

  void reserve(std::size_t bytes, bool captured) {
    if (bytes <= arena_bytes_) return;
    if (captured) fail(ErrorCode::InvalidState, "run this context once with these shapes before capturing it");
    instances_.clear();
    arena_.reset();
    // Room to grow, so that a shape that lengthens step by step does not allocate at each one.
    const std::size_t wanted = std::max(bytes, std::exchange(arena_bytes_, 0) / 8 * 9);
    arena_ = workshop_.services->allocate(wanted);
    arena_bytes_ = wanted;
  }

  // The caller's graph may be replayed at any time.
  void pin(const std::shared_ptr<const Plan>& plan) {
    for (const std::shared_ptr<const void>& owner :
         {std::shared_ptr<const void>(plan), std::shared_ptr<const void>(arena_)}) {
      if (std::ranges::count(pinned_, owner) == 0) pinned_.push_back(owner);
    }
  }

  Workshop& workshop_;
  jit::Runner runner_;
  OwnedStream capture_stream_ = make_stream();
  Handle<std::int32_t*, free_pinned> fault_;
  std::shared_ptr<void> arena_;
  std::size_t arena_bytes_ = 0;
  Ports ports_;
  // The most recent first.
  std::list<Instance> instances_;
  std::vector<std::shared_ptr<const void>> pinned_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(Workshop& workshop, jit::PlanCache& plans) {
  return std::make_unique<CudaExecutor>(workshop, plans);
}

}  // namespace hasten::cuda
