#include "runtime/log.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <utility>

namespace hasten {
namespace {

void write_to_standard_error(Severity severity, std::string_view text) {
  // One call holds the file's lock for the whole line, so lines from several threads never mix.
  const std::string line = fmt::format("hasten: {}: {}\n", name_of(severity), text);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 5> names{"internal error", "error", "warning", "info", "verbose"};
  return names.at(static_cast<std::size_t>(severity));
}

Log::Log(std::shared_ptr<const Reporters> reporters, const Options& options) : reporters_(std::move(reporters)) {
  const std::string level = options.get("log_level");
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Info, Severity::Verbose}) {
    if (name_of(severity) == level) threshold_ = severity;
  }
}

void Log::write(Severity severity, std::string_view text) const noexcept {
  if (!passes(severity)) return;
  try {
    const std::shared_ptr<Logger> logger = reporters_->logger.get();
    logger ? logger->log(severity, std::string(text)) : write_to_standard_error(severity, text);
  } catch (...) {
    note_ignored_throw(QuietCallback::Logger);
  }
}

bool Log::is_fatal(Severity severity, ErrorCode code, std::string_view text) const noexcept {
  write(severity, text);
  return record(reporters_->recorder.get().get(), code, text);
}

}  // namespace hasten
