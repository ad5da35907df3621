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

  // Enters the chosen candidates of the entries in [first, last) for the next race, to run `repeats` times over.
  void enter(std::size_t first, std::size_t last, const Pacing& pacing, int repeats = 1);
  // The microseconds that each entry takes. They run in turn, so that a dip in the clocks hits all of them alike.
  // One for which there is no memory takes for ever.
  std::vector<double> race(std::size_t rounds = 5);

 private:
  struct Runner {
    Schedule schedule;
    int repeats;
    bool dropped = false;
  };

  void reserve(std::size_t arena_bytes);
  void drop_if_memory_fails(Runner& runner, const std::function<void()>& allocate);

  Workshop& workshop_;
  Draft& draft_;
  OwnedStream stream_ = make_stream();
  std::vector<gpu::Event> events_;
  Ports ports_;
  std::vector<std::shared_ptr<void>> memory_;
  std::shared_ptr<void> fault_, arena_;
  std::size_t arena_bytes_ = 0;
  std::vector<Runner> runners_;
};

// Logs what each entry adds to the time of those before it.
void log_profile(Workshop& workshop, Draft& draft, const Call& call, const Pacing& pacing);

}  // namespace hasten::cuda
