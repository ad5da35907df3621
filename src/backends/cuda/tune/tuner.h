#pragma once

#include <mutex>

#include "backends/cuda/plan/draft.h"
#include "backends/cuda/tune/choice_book.h"

namespace hasten::cuda {

// The candidates of an entry that are worth timing: the cheapest few of each family by the cost model.
std::vector<std::size_t> shortlist(std::span<const Candidate> candidates);

// Chooses a draft's candidates and pacing by timing them, once for each class of sizes. Thread-safe.
class Tuner {
 public:
  explicit Tuner(Workshop& workshop) : workshop_(workshop), book_(workshop) {}

  Schedule schedule(Draft& draft, const Call& call);

 private:
  Workshop& workshop_;
  // Two threads that timed at once would disturb each other.
  std::mutex mutex_;
  ChoiceBook book_;
};

}  // namespace hasten::cuda
