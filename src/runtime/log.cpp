#include "runtime/log.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <utility>

namespace hasten {
namespace {

class StandardErrorLogger final : public Logger {
 public:
  void log(Severity severity, std::string_view text) override {
    // One call holds the file's lock for the whole line, so lines from several threads never mix.
    const std::string line = fmt::format("hasten: {}: {}\n", name_of(severity), text);
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
};

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 5> names{"internal error", "error", "warning", "info", "verbose"};
  return names.at(static_cast<std::size_t>(severity));
}

std::shared_ptr<Logger> standard_error_logger() { return std::make_shared<StandardErrorLogger>(); }

Log::Log(std::shared_ptr<Logger> logger, const Options& options) : logger_(std::move(logger)) {
  const std::string level = options.get("log_level");
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Info, Severity::Verbose}) {
    if (name_of(severity) == level) threshold_ = severity;
  }
}

void Log::write(Severity severity, std::string_view text) const noexcept {
  if (!passes(severity)) return;
  try {
    logger_->log(severity, std::string(text));
  } catch (...) {
    static std::atomic<bool> reported = false;
    if (!reported.exchange(true))
      std::fputs("hasten: error: the logger threw an exception, and lost a message\n", stderr);
  }
}

}  // namespace hasten
