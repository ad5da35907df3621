#pragma once

#include <vector>

#include "backends/cuda/run/schedule.h"

namespace hasten::cuda {

// The caller's memory for one run.
struct Ports {
  std::vector<void*> inputs, outputs;

  bool operator==(const Ports&) const = default;
};

inline void destroy_graph(CUgraph graph) { gpu::driver().cuGraphDestroy(graph); }
inline void destroy_executable(CUgraphExec graph) { gpu::driver().cuGraphExecDestroy(graph); }

// A schedule bound to one arena: the final bytes of its kernels' arguments, and perhaps its CUDA graph.
class Launcher {
 public:
  // The schedule must outlive the launcher.
  Launcher(const Schedule& schedule, void* arena, void* fault, Ports ports);

  // Rewrites only the kernels that touch the caller's memory, in the graph too.
  void rebind(const Ports& ports);
  // Queues the steps one by one.
  void launch(CUstream stream);
  // Records `repeats` runs of the steps as one graph. `stream` must be idle, and nobody else's.
  void capture(CUstream stream, int repeats = 1);
  bool has_graph() const { return executable_ != nullptr; }
  void replay(CUstream stream) const;

  // Comes before any launch, and puts an event between the steps. They then no longer overlap.
  void time_steps();
  // Of the last launch or replay, which must have finished.
  std::vector<float> step_milliseconds() const;

 private:
  void* address_of(BufferId id) const;
  void bind(std::size_t step);
  void fill_chains();
  void launch_step(std::size_t step, CUstream stream, bool follows_step);
  void mark(std::size_t steps_done, CUstream stream, CUevent_record_flags flags) const;

  const Schedule& schedule_;
  void* arena_;
  void* fault_;
  Ports ports_;
  std::vector<std::vector<std::byte>> arguments_;
  std::vector<std::size_t> steps_with_ports_;
  // Empty unless the steps are timed.
  std::vector<gpu::Event> marks_;
  Handle<CUgraph, destroy_graph> graph_;
  Handle<CUgraphExec, destroy_executable> executable_;
  std::vector<CUgraphNode> nodes_;
};

}  // namespace hasten::cuda
