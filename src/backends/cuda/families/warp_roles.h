#pragma once

#include <algorithm>

#include "backends/cuda/target.h"

namespace hasten::cuda {

// The shape of a block that has a producer and warpgroups of consumers (see `take_roles` in kernels/hopper.cuh).
struct WarpRoles {
  int consumers = 1;
  // How many blocks share a multiprocessor, of this kernel or of the ones before and after it.
  int resident = 1;

  static constexpr int most_stages = 16;
  static constexpr int barrier_bytes = 24 + 16 * most_stages;

  bool trades_registers() const { return consumers > 1 && resident == 1; }
  int threads() const { return 128 * consumers + (trades_registers() ? 128 : 32); }
  // For each consumer thread. A quarter of the register file serves every fourth warp.
  int registers() const {
    if (trades_registers()) return consumers == 2 ? 232 : 160;
    return std::min(512 / static_cast<int>(ceil_div(std::int64_t{threads()} / 32 * resident, 4)) / 8 * 8, 248);
  }
  // The assembler fits each instruction into the registers that a thread starts with, before any are traded.
  int widest_instruction() const { return consumers == 3 ? 192 : 256; }
  // What is left for stages. The driver keeps 1 KiB of each block's share.
  int shared_bytes(const Target& target) const {
    return (target.shared_bytes_per_block + 1024) / resident - 1024 - barrier_bytes;
  }
};

}  // namespace hasten::cuda
