#pragma once

#include <string>

#include "backends/cuda/libraries/libraries.h"
#include "backends/cuda/run/constant_store.h"
#include "backends/cuda/run/kernel_store.h"
#include "backends/cuda/run/schedule.h"

namespace hasten::cuda {

inline void destroy_stream(CUstream stream) { gpu::driver().cuStreamDestroy(stream); }
using OwnedStream = Handle<CUstream, destroy_stream>;
OwnedStream make_stream();

Target target_of(int device_index);

// What all of an engine's plans share on the device, which must be current in every call. Thread-safe.
struct Workshop {
  Workshop(std::shared_ptr<Services> lent, const Settings& chosen);

  Schedule schedule(const Layout& layout, std::span<const Step* const> steps, const Pacing& pacing);
  Pacing default_pacing() const { return {.dependent_launch = settings.dependent_launch && target.architecture >= 90}; }

  std::shared_ptr<Services> services;
  Settings settings;
  Target target;
  OwnedStream upload_stream;
  KernelStore kernels;
  ConstantStore constants;
  Libraries libraries;
};

}  // namespace hasten::cuda
