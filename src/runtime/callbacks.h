#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string_view>

#include "hasten/error_recorder.h"

// What all of the user's callbacks have in common.
namespace hasten {

// A callback that one thread may replace while others call it. The lock is never held in a call or a release.
template <typename Callback>
class CallbackSlot {
 public:
  std::shared_ptr<Callback> get() const {
    const std::scoped_lock lock(mutex_);
    return callback_;
  }
  void set(std::shared_ptr<Callback> callback) {
    const std::scoped_lock lock(mutex_);
    callback_.swap(callback);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Callback> callback_;
};

// Carries what a callback threw up to the public call. It is no Error, so nothing on the way mistakes it for its own.
struct CallbackFailure {
  std::exception_ptr original;
};

template <typename Body>
decltype(auto) call_back(const Body& body) {
  try {
    return body();
  } catch (...) {
    throw CallbackFailure{std::current_exception()};
  }
}

// The calls whose throws fail nothing. The first throw of each kind is noted on standard error.
enum class QuietCallback : std::uint8_t { Logger, Recorder, Deallocate, PhaseFinish };
void note_ignored_throw(QuietCallback callback) noexcept;

// Gives the recorder's answer, and false if there is no recorder.
bool record(ErrorRecorder* recorder, ErrorCode code, std::string_view text) noexcept;

// An error that the recorder has had already.
struct RecordedError : Error {
  using Error::Error;
};

// Records the exception that is being handled, and throws what the caller is to see.
[[noreturn]] void record_and_rethrow(const std::shared_ptr<ErrorRecorder>& recorder);

// Runs the body of a public call. It calls no other public call that reports, so that a failure is recorded once.
template <typename FindRecorder, typename Body>
decltype(auto) report_failure(const FindRecorder& find_recorder, const Body& body) {
  try {
    return body();
  } catch (...) {
    record_and_rethrow(find_recorder());
  }
}

// The same, for a call that has no Resources.
template <typename Body>
decltype(auto) as_public_call(const Body& body) {
  return report_failure([] { return nullptr; }, body);
}

}  // namespace hasten
