#pragma once

#include <memory>

#include "hasten/engine.h"

namespace hasten::cli {

// A bar on standard error, which leaves no trace once it ends. Null unless standard error is a terminal.
std::shared_ptr<ProgressMonitor> make_progress_bar();

// An engine and a context on it, both of which show their slow work on a bar.
struct Session {
  Session(const Model& model, const Options& options);

  Engine engine;
  Context context;
};

}  // namespace hasten::cli
