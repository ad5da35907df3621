#pragma once

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "gpu/driver.h"
#include "runtime/internals.h"

namespace hasten {

using Owners = std::vector<std::shared_ptr<const void>>;

// What one context has queued on a GPU. It keeps the calls in order across streams, and their memory alive until the
// device has passed them. The device must be current in every call, and in the destructor.
//
// An event costs time on the host and on the device. So calls with the same memory on the same owned stream share one,
// which is recorded only when something changes. A borrowed stream may be gone by then, so it gets one after each call.
class QueuedWork {
 public:
  QueuedWork() = default;
  ~QueuedWork();
  QueuedWork(const QueuedWork&) = delete;
  QueuedWork& operator=(const QueuedWork&) = delete;

  // Before a call: makes what is queued next on `stream` wait for the earlier calls.
  void begin(const StreamRef& stream);
  // After a call, even one that failed.
  void end(const Owners& used);
  // For a call that the caller captured in a graph, which may be replayed at any time.
  void keep_for_life(const Owners& used);
  void wait();

 private:
  struct Batch {
    gpu::Event passed;
    Owners used;
  };

  void seal();
  void release_oldest();

  StreamRef stream_;
  // Whether there are calls on `stream_` that no event covers yet, and what they use.
  bool open_ = false;
  Owners open_used_;
  // Oldest first. Each is ordered after the one before.
  std::deque<Batch> sealed_;
  std::vector<Batch> spare_;
  std::set<std::shared_ptr<const void>> captured_;
};

}  // namespace hasten
