#pragma once

#include <cstdint>

namespace hasten::cuda {

// What planning knows of a GPU. It needs no device, so any machine can plan and compile for any target.
struct Target {
  int architecture = 90;  // Compute capability, times ten.
  int multiprocessors = 132;
  int shared_bytes_per_block = 227 * 1024;
};

// What the user's options allow.
struct Settings {
  bool half = false;
  bool tune = true;
  bool graphs = true;
  bool dependent_launch = true;
  bool portable = false;
  bool libraries = true;
};

inline bool uses_wgmma(const Target& target, const Settings& settings) {
  return target.architecture == 90 && !settings.portable;
}

constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t unit) { return (count + unit - 1) / unit; }
constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) { return ceil_div(count, unit) * unit; }

}  // namespace hasten::cuda
