#pragma once

#include <string_view>

#include "hasten/tensor.h"

namespace hasten {

// Sees the tensors that the `debug_tensors` option names: each once in a run, in the graph's order, and on the thread
// of `run` or `enqueue` before that returns.
class DebugListener {
 public:
  virtual ~DebugListener() = default;

  // `tensor` is complete, in the model's type and layout, read-only, and valid only during the call.
  // `Resources::to_host` fetches one that is on a GPU. `stream` is the run's CUstream, and null on a CPU.
  // False fails the run.
  virtual bool on_tensor(std::string_view name, const Tensor& tensor, void* stream) = 0;
};

}  // namespace hasten
