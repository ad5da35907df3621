#pragma once

#include <memory>
#include <string_view>

#include "hasten/logger.h"
#include "hasten/options.h"

namespace hasten {

// Writes whole lines, each with its severity.
std::shared_ptr<Logger> standard_error_logger();

// A logger behind the threshold that the options set.
class Log {
 public:
  Log(std::shared_ptr<Logger> logger, const Options& options);

  bool passes(Severity severity) const { return severity <= threshold_; }
  void write(Severity severity, std::string_view text) const noexcept;

 private:
  std::shared_ptr<Logger> logger_;
  Severity threshold_ = Severity::Warning;
};

}  // namespace hasten
