#pragma once

#include <string>
#include <vector>

namespace hasten {

// A kernel, or a few that do one piece of work together.
struct ProfiledStep {
  // `nodes` with " + " between them, or else `kernel`.
  std::string name;
  // On a GPU, the device's time.
  double milliseconds = 0;
  // The model's nodes that the step computes, in the model's order. One with no name is its operator and index:
  // "Add_3".
  std::vector<std::string> nodes;
  // What the back end calls the code that ran.
  std::string kernel;

  // The arithmetic of the step's products, and the bytes of all that it reads and writes. 0 if they are unknown.
  double flops = 0;
  double bytes = 0;
  // The most that the device can do in a second: flops of this step's type, and bytes. 0 if they are unknown.
  double peak_flops = 0;
  double peak_bytes = 0;
};

// Hears of each step of a run, in order, on the thread of `run` or `report_profile`.
class Profiler {
 public:
  virtual ~Profiler() = default;

  virtual void on_step(const ProfiledStep& step) = 0;
};

}  // namespace hasten
