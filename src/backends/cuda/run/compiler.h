#pragma once

#include <atomic>
#include <span>
#include <string>
#include <string_view>

#include "backends/cuda/target.h"

namespace hasten::cuda {

struct EmbeddedFile {
  const char* name;
  const char* text;
};

// The files of kernels/. The build writes this function.
std::span<const EmbeddedFile> kernel_headers();

struct Cubin {
  std::string image;
  // What the compiler and the assembler said, with registers and spills.
  std::string log;
};

// Fails with FailedInitialization if NVRTC is not installed.
std::string nvrtc_version();

// Compiles generated source with NVRTC. Needs no GPU, and may run on many threads at once.
// It gives up, and fails, soon after `cancelled` is set.
Cubin compile(const std::string& source, const Target& target, std::atomic<bool>* cancelled = nullptr);

// Names everything that the result of `compile` depends on.
std::string compile_key(const std::string& source, const Target& target);

}  // namespace hasten::cuda
