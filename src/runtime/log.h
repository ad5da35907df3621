#pragma once

#include <memory>
#include <string_view>

#include "hasten/logger.h"
#include "hasten/options.h"
#include "runtime/callbacks.h"

namespace hasten {

// The two callbacks of a Resources that hear of trouble.
struct Reporters {
  // With none, whole lines go to standard error, each with its severity.
  CallbackSlot<Logger> logger;
  CallbackSlot<ErrorRecorder> recorder;
};

// Reporters behind the threshold that the options set.
class Log {
 public:
  Log(std::shared_ptr<const Reporters> reporters, const Options& options);

  bool passes(Severity severity) const { return severity <= threshold_; }
  void write(Severity severity, std::string_view text) const noexcept;
  // Logs and records an error that the call can survive. Says whether the recorder wants it to stop all the same.
  bool is_fatal(Severity severity, ErrorCode code, std::string_view text) const noexcept;

 private:
  std::shared_ptr<const Reporters> reporters_;
  Severity threshold_ = Severity::Warning;
};

}  // namespace hasten
