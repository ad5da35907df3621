#pragma once

#include <stdexcept>
#include <string>

namespace hasten {

// Codes 0 to 10 have TensorRT's numbers.
enum class ErrorCode {
  Success = 0,
  Unspecified = 1,
  Internal = 2,
  InvalidArgument = 3,
  InvalidConfig = 4,
  FailedAllocation = 5,
  FailedInitialization = 6,
  FailedExecution = 7,
  FailedComputation = 8,
  InvalidState = 9,
  UnsupportedState = 10,
  Cancelled = 11,
  CallbackFailed = 12,
};

// What every failing call throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace hasten
