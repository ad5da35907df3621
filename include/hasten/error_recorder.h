#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "hasten/error.h"

namespace hasten {

// Hears of each call that fails, before it does, and of errors that hasten can survive. It is called from any thread,
// and from several at once. A throw fails nothing.
class ErrorRecorder {
 public:
  virtual ~ErrorRecorder() = default;

  // For an error that hasten can survive, true stops the call and false lets it go on.
  virtual bool report(ErrorCode code, std::string_view text) = 0;
};

// Keeps the first `capacity` errors, and stops no call. Thread-safe.
class ErrorList final : public ErrorRecorder {
 public:
  explicit ErrorList(std::size_t capacity = 256) : capacity_(capacity) {}

  bool report(ErrorCode code, std::string_view text) override;

  std::size_t count() const;
  // An index out of range gives Unspecified, and an empty text.
  ErrorCode code(std::size_t index) const;
  std::string text(std::size_t index) const;
  // Whether an error found no room.
  bool overflowed() const;
  void clear();

 private:
  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::vector<std::pair<ErrorCode, std::string>> errors_;
  bool overflowed_ = false;
};

}  // namespace hasten
