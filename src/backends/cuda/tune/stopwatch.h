#pragma once

#include "backends/cuda/plan/draft.h"
#include "backends/cuda/run/launcher.h"
#include "backends/cuda/run/workshop.h"

namespace hasten::cuda {

// Times stretches of a draft as they will run: in a CUDA graph, in a chain, and on the caller's inputs.
// It writes only memory of its own.
class Stopwatch {
 public:
  Stopwatch(Workshop& workshop, Draft& draft, const Call& call);

  // The microseconds that the chosen candidates of the entries in [first, last) take, when run `repeats` times over.
  double time(std::size_t first, std::size_t last, const Pacing& pacing, int repeats = 1);
  // Lets go of the constants that only the last trials used.
  void forget_trials() { recent_.clear(); }

 private:
  void reserve(std::size_t arena_bytes);

  Workshop& workshop_;
  Draft& draft_;
  OwnedStream stream_ = make_stream();
  std::vector<gpu::Event> events_;
  Ports ports_;
  std::vector<std::shared_ptr<void>> memory_;
  std::shared_ptr<void> fault_, arena_;
  std::size_t arena_bytes_ = 0;
  std::vector<Schedule> recent_;
};

// Logs what each entry adds to the time of those before it.
void log_profile(Workshop& workshop, Draft& draft, const Call& call, const Pacing& pacing);

}  // namespace hasten::cuda
