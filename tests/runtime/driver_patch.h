#pragma once

#include <utility>

#include "gpu/driver.h"

namespace hasten::test {

// Puts a function in the place of one of the driver's, to count its calls or to make them fail.
template <typename Function>
class DriverPatch {
 public:
  DriverPatch(Function gpu::Driver::* entry, Function replacement)
      : entry_(const_cast<gpu::Driver&>(gpu::driver()).*entry), original_(std::exchange(entry_, replacement)) {}
  ~DriverPatch() { entry_ = original_; }
  DriverPatch(const DriverPatch&) = delete;
  DriverPatch& operator=(const DriverPatch&) = delete;

 private:
  Function& entry_;
  Function original_;
};

}  // namespace hasten::test
