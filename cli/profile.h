#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hasten/profiler.h"

namespace hasten::cli {

struct Profile {
  std::string model;
  // The back end, the device, the precision and the inputs.
  std::string setting;
  // In running order, each with its median time over `runs`.
  std::vector<ProfiledStep> steps;
  std::size_t runs = 0;
  // The median of runs with no profiler, in which steps may overlap.
  double run_milliseconds = 0;

  double step_milliseconds() const;
  std::vector<const ProfiledStep*> slowest_first() const;
  // Whether the back end knows the device's ceilings.
  bool has_ceilings() const;
};

// The shares of the device's ceilings that a step reaches, where it has such work and they are known.
std::optional<double> compute_share(const ProfiledStep& step);
std::optional<double> memory_share(const ProfiledStep& step);
// "37%", or "-" for none.
std::string format_share(std::optional<double> share);

// One HTML page that needs no other file and has no script.
std::string page_of(const Profile& profile);

}  // namespace hasten::cli
