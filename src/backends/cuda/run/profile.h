#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cuda/plan/draft.h"
#include "runtime/backend.h"

namespace hasten::cuda {

// What a profile says of one entry of a draft, or of two that are joined, but for its time and the card's ceilings.
struct Work {
  TimedStep described;
  // How many steps of the schedule it takes.
  std::size_t steps = 0;
  DataType operand_type = DataType::F32;
};

// For the chosen candidates, in running order. It takes one walk over the graph, so every plan has it.
std::vector<Work> describe_work(Draft& draft);

// `milliseconds` has the time of each step of the schedule on that device.
std::vector<TimedStep> with_times(std::span<const Work> work, std::span<const float> milliseconds, int device_index);

}  // namespace hasten::cuda
