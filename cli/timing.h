#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "hasten/engine.h"

namespace hasten::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Timing {
  // Samples of the time of one run, from least to greatest. There is at least one.
  std::vector<double> milliseconds;
  std::size_t runs = 0;
  // What the last timed run gave.
  std::vector<Tensor> outputs;
};

// Warms up, and then times runs back to back for about `seconds`. `inputs` are on `place`, which is the host or the
// engine's device, and `first` is what a run on them gave.
Timing time_runs(const Engine& engine, Context& context, std::span<const Tensor> inputs, const Results& first,
                 Device place, double seconds);

}  // namespace hasten::cli
