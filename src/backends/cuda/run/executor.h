#pragma once

#include <memory>

#include "backends/cuda/run/profile.h"
#include "backends/cuda/run/workshop.h"
#include "jit/plan_cache.h"

namespace hasten::cuda {

struct Plan : jit::Plan {
  struct Output {
    DataType type;
    Shape shape;
  };

  Schedule schedule;
  std::vector<Output> outputs;
  std::vector<Work> work;
};

// One context's arena and CUDA graphs. `plans` holds the type above.
std::unique_ptr<Executor> make_executor(Workshop& workshop, jit::PlanCache& plans);

}  // namespace hasten::cuda
