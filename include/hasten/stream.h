#pragma once

#include <memory>

#include "hasten/types.h"

namespace hasten {

enum class StreamFlags : unsigned { Default = 0, NonBlocking = 1 };

// A CUDA stream, owned or borrowed. It moves and does not copy. Using one that was moved from fails.
class Stream {
 public:
  // Makes a stream. It is destroyed once neither this object nor anything in hasten uses it.
  explicit Stream(Device device, StreamFlags flags = StreamFlags::NonBlocking);
  // Views a cudaStream_t or a CUstream, and never destroys it. Null is CUDA's default stream.
  static Stream borrow(void* handle);

  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&&) noexcept = default;

  bool valid() const { return state_ != nullptr; }
  void* native() const;
  // Waits for all work in the stream, and reports its late errors.
  void synchronize() const;

 private:
  friend struct Internals;
  explicit Stream(std::shared_ptr<const struct StreamState> state) : state_(std::move(state)) {}

  std::shared_ptr<const StreamState> state_;
};

// A point in a stream's work, for timing on the device.
class Event {
 public:
  explicit Event(Device device);

  void record(const Stream& stream);
  // Waits for this event, and gives the time since `earlier`. Both must have been recorded.
  double milliseconds_since(const Event& earlier) const;

 private:
  Device device_;
  std::shared_ptr<void> handle_;
};

}  // namespace hasten
