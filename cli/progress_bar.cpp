#include "progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace hasten::cli {
namespace {

// Shows the innermost open phase on one line.
class ProgressBar final : public ProgressMonitor {
 public:
  void phase_start(std::string_view name, std::optional<std::string_view> /*parent*/, std::size_t steps) override {
    phases_.push_back({std::string(name), steps});
    draw();
  }

  bool step_complete(std::string_view /*name*/, std::size_t step) override {
    phases_.back().done = step + 1;
    draw();
    return true;
  }

  void phase_finish(std::string_view /*name*/) override {
    phases_.pop_back();
    draw();
  }

 private:
  struct Phase {
    std::string name;
    std::size_t steps = 1;
    std::size_t done = 0;
  };

  std::string line() const {
    constexpr std::size_t cells = 30;
    if (phases_.empty()) return "";
    const auto& [name, steps, done] = phases_.back();
    if (steps == 1) return name + "...";
    return fmt::format("{} [{:{}}] {}/{}", name, std::string(cells * done / steps, '#'), cells, done, steps);
  }

  // A line that wrapped could not be erased. The cursor goes back to the start, so a log line overwrites the bar.
  void draw() const {
    winsize window{};
    const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    std::fprintf(stderr, "\r\x1b[K%s\r", line().substr(0, known ? window.ws_col - 1 : 79).c_str());
  }

  std::vector<Phase> phases_;
};

}  // namespace

std::shared_ptr<ProgressMonitor> make_progress_bar() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) return nullptr;
  return std::make_shared<ProgressBar>();
}

Session::Session(const Model& model, const Options& options)
    : engine(Engine::build(model, options, make_progress_bar())), context(engine.context()) {
  context.set_progress_monitor(make_progress_bar());
}

}  // namespace hasten::cli
