#pragma once

#include <cstdint>
#include <string_view>

namespace hasten {

// TensorRT's numbers. A message passes if its number is at most that of the `log_level` option.
enum class Severity : std::uint8_t { InternalError = 0, Error = 1, Warning = 2, Info = 3, Verbose = 4 };

// "warning", "verbose" and so on.
std::string_view name_of(Severity severity);

// Receives hasten's messages, from any thread and from several at once. A throw fails nothing.
class Logger {
 public:
  virtual ~Logger() = default;

  // `text` lives only during the call.
  virtual void log(Severity severity, std::string_view text) = 0;
};

}  // namespace hasten
