#include "runtime/progress_scope.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/fail.h"

namespace hasten {
namespace {

thread_local ProgressScope* current_scope = nullptr;

void finish_quietly(ProgressMonitor& monitor, std::string_view phase) noexcept {
  try {
    monitor.phase_finish(phase);
  } catch (...) {
    std::fputs("hasten: error: the progress monitor threw an exception as a call ended\n", stderr);
  }
}

}  // namespace

ProgressScope::ProgressScope(ProgressMonitor* monitor, std::optional<std::string_view> root)
    : monitor_(monitor), root_(root), outer_(current_scope) {
  if (monitor_ != nullptr && root_) monitor_->phase_start(*root_, std::nullopt, 1);
  current_scope = this;
}

ProgressScope::~ProgressScope() {
  current_scope = outer_;
  if (phase_) finish_quietly(*monitor_, phase_->name);
  if (monitor_ != nullptr && root_) finish_quietly(*monitor_, *root_);
}

void ProgressScope::report(std::string_view phase, std::size_t done, std::size_t total) {
  if (current_scope != nullptr && current_scope->monitor_ != nullptr && total > 0) {
    current_scope->advance(phase, std::min(done, total), total);
  }
}

void ProgressScope::complete() {
  finish_phase();
  if (monitor_ != nullptr && root_) step(*root_, 0);
}

void ProgressScope::advance(std::string_view name, std::size_t done, std::size_t total) {
  // The last step of the phase before may have been reported on another thread.
  if (phase_ && (phase_->name != name || phase_->total != total || done < phase_->done)) finish_phase();
  if (!phase_) {
    Phase started{.name = std::string(name), .total = total};
    monitor_->phase_start(started.name, root_, total);
    phase_ = std::move(started);
  }
  if (std::exchange(phase_->done, done) < done) step(phase_->name, done - 1);
  if (done == total) finish_phase();
}

void ProgressScope::step(std::string_view name, std::size_t index) {
  if (!monitor_->step_complete(name, index)) fail(ErrorCode::Cancelled, R"(cancelled during "{}")", name);
}

void ProgressScope::finish_phase() {
  if (const auto finished = std::exchange(phase_, std::nullopt)) monitor_->phase_finish(finished->name);
}

}  // namespace hasten
