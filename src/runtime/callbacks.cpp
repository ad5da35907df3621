#include "runtime/callbacks.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <new>
#include <string>

namespace hasten {
namespace {

std::string text_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of an unknown type";
  }
}

}  // namespace

void note_ignored_throw(QuietCallback callback) noexcept {
  // In the order of QuietCallback.
  constexpr std::array names{"the logger", "the error recorder", "the allocator's deallocate",
                             "the progress monitor's phase_finish"};
  static std::array<std::atomic<bool>, names.size()> noted{};
  const auto index = static_cast<std::size_t>(callback);
  if (!noted[index].exchange(true)) std::fprintf(stderr, "hasten: error: %s threw an exception\n", names[index]);
}

bool record(ErrorRecorder* recorder, ErrorCode code, std::string_view text) noexcept {
  try {
    return recorder != nullptr && recorder->report(code, std::string(text));
  } catch (...) {
    note_ignored_throw(QuietCallback::Recorder);
    return false;
  }
}

void record_and_rethrow(const std::shared_ptr<ErrorRecorder>& recorder) {
  const auto recorded = [&](const Error& error) {
    record(recorder.get(), error.code(), error.what());
    return error;
  };
  try {
    throw;
  } catch (const CallbackFailure& failure) {
    record(recorder.get(), ErrorCode::CallbackFailed, text_of(failure.original));
    std::rethrow_exception(failure.original);
  } catch (const RecordedError&) {
    throw;
  } catch (const Error& error) {
    throw recorded(error);
  } catch (const std::bad_alloc&) {
    throw recorded(Error(ErrorCode::FailedAllocation, "out of host memory"));
  } catch (const std::exception& error) {
    throw recorded(Error(ErrorCode::Internal, error.what()));
  }
}

bool ErrorList::report(ErrorCode code, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  if (errors_.size() < capacity_) {
    errors_.emplace_back(code, text);
  } else {
    overflowed_ = true;
  }
  return false;
}

std::size_t ErrorList::count() const {
  const std::scoped_lock lock(mutex_);
  return errors_.size();
}

ErrorCode ErrorList::code(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return index < errors_.size() ? errors_[index].first : ErrorCode::Unspecified;
}

std::string ErrorList::text(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return index < errors_.size() ? errors_[index].second : "";
}

bool ErrorList::overflowed() const {
  const std::scoped_lock lock(mutex_);
  return overflowed_;
}

void ErrorList::clear() {
  const std::scoped_lock lock(mutex_);
  errors_.clear();
  overflowed_ = false;
}

}  // namespace hasten
