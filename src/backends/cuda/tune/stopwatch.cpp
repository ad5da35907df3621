#include "backends/cuda/tune/stopwatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace hasten::cuda {
namespace {

using gpu::check;
using gpu::driver;

constexpr int samples = 5;

}  // namespace

Stopwatch::Stopwatch(Workshop& workshop, Draft& draft, const Call& call)
    : workshop_(workshop), draft_(draft), fault_(workshop.services->allocate(sizeof(std::int32_t))) {
  check(driver().cuStreamSynchronize(static_cast<CUstream>(call.stream)), "wait for the inputs");
  for (int index = 0; index <= samples; ++index) events_.push_back(gpu::make_event(CU_EVENT_DEFAULT));
  for (const Tensor& input : call.inputs) ports_.inputs.push_back(input.data());
  const ir::Graph& graph = draft.layout().graph;
  for (const ir::NodeId id : graph.outputs) {
    const std::size_t bytes = static_cast<std::size_t>(element_count(graph[id].shape)) * size_of(graph[id].type);
    ports_.outputs.push_back(memory_.emplace_back(workshop.services->allocate(bytes)).get());
  }
}

void Stopwatch::reserve(std::size_t arena_bytes) {
  if (arena_ && arena_bytes <= arena_bytes_) return;
  arena_.reset();
  arena_bytes_ = arena_bytes + arena_bytes / 4;
  arena_ = workshop_.services->allocate(arena_bytes_);
}

double Stopwatch::time(std::size_t first, std::size_t last, const Pacing& pacing, int repeats) {
  const Schedule& schedule =
      recent_.emplace_back(workshop_.schedule(draft_.layout(), draft_.chosen_steps(first, last), pacing));
  reserve(schedule.arena_bytes);
  Launcher launcher(schedule, arena_.get(), fault_.get(), ports_);
  // A library may set itself up in its first call, which a capture does not allow.
  const auto is_library = [](const Step& step) { return std::holds_alternative<LibraryCall>(step); };
  if (std::ranges::any_of(schedule.steps, is_library)) launcher.launch(stream_.get());
  launcher.capture(stream_.get(), repeats);
  for (const gpu::Event& event : events_) {
    launcher.replay(stream_.get());
    check(driver().cuEventRecord(event.get(), stream_.get()), "time a kernel");
  }
  check(driver().cuStreamSynchronize(stream_.get()), "time a kernel");

  std::array<float, samples> milliseconds{};
  for (std::size_t index = 0; index < samples; ++index) {
    check(driver().cuEventElapsedTime(&milliseconds.at(index), events_[index].get(), events_[index + 1].get()),
          "time a kernel");
  }
  // The second fastest: disturbances only add time, and one lucky sample should not decide.
  std::ranges::sort(milliseconds);
  return 1e3 * milliseconds[1] / repeats;
}

void log_profile(Workshop& workshop, Draft& draft, const Call& call, const Pacing& pacing) {
  Stopwatch stopwatch(workshop, draft, call);
  double before = 0;
  for (std::size_t index = 0; index < draft.entries().size(); ++index) {
    const Draft::Entry& entry = draft.entries()[index];
    const double after = stopwatch.time(0, index + 1, pacing);
    workshop.services->log_verbose(fmt::format("step {:3} {:8.2f} us  {:24} {}", index, after - before,
                                               entry.candidates[entry.chosen].name, entry.key));
    before = after;
  }
}

}  // namespace hasten::cuda
