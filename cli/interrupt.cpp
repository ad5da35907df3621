#include "interrupt.h"

#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "arguments.h"
#include "base/files.h"
#include "terminal.h"

namespace hasten::cli {
namespace {

// Posting to a semaphore is one of the few things that a signal handler may do.
sem_t interrupted;

void wait_and_exit() {
  while (sem_wait(&interrupted) != 0) continue;
  abandon_writes();
  // A terminal has the progress bar and "^C" on this line.
  if (isatty(STDERR_FILENO) != 0) print_message("");
  print_error("cancelled");
  std::_Exit(static_cast<int>(ExitStatus::Failure));
}

}  // namespace

void exit_on_interrupt() {
  sem_init(&interrupted, 0, 0);
  std::thread(wait_and_exit).detach();
  for (const int signal : {SIGINT, SIGTERM}) {
    // A shell has a job in the background ignore Ctrl-C.
    if (std::signal(signal, [](int) { sem_post(&interrupted); }) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace hasten::cli
