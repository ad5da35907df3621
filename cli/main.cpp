#include <csignal>
#include <exception>
#include <new>

#include "arguments.h"
#include "interrupt.h"
#include "terminal.h"

namespace hasten::cli {
namespace {

ExitStatus dispatch(int argc, const char* const* argv) {
  try {
    exit_on_interrupt();
    const auto parsed = parse_arguments(argc, argv);
    const auto* arguments = std::get_if<Arguments>(&parsed);
    const ExitStatus status = arguments != nullptr ? arguments->command(*arguments) : std::get<ExitStatus>(parsed);
    flush_results();
    return status;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return ExitStatus::Failure;
}

}  // namespace
}  // namespace hasten::cli

int main(int argc, char** argv) {
  // A closed pipe, or a limit on file sizes, then fails the write, which is reported like any other error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(hasten::cli::dispatch(argc, argv));
}
