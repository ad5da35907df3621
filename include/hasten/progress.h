#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace hasten {

// Follows slow work, such as compiling and tuning kernels. It is called only on the thread of the call that it follows.
// Every start gets one finish, children first, also after an error or a cancel.
class ProgressMonitor {
 public:
  virtual ~ProgressMonitor() = default;

  // `parent` names an open phase, and is absent for a root. `steps` is at least 1.
  virtual void phase_start(std::string_view name, std::optional<std::string_view> parent, std::size_t steps) = 0;
  // `step` rises within 0 to `steps - 1`, and may skip. False cancels the call, which fails with Cancelled.
  virtual bool step_complete(std::string_view name, std::size_t step) = 0;
  virtual void phase_finish(std::string_view name) = 0;
};

}  // namespace hasten
