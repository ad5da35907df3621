#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "hasten/types.h"

namespace hasten {

// All memory that hasten takes on one device. Blocks are aligned to 256 bytes, and keep this object alive. Thread-safe.
class DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  explicit DeviceMemory(Device device) : device_(device) {}
  ~DeviceMemory() { trim(); }

  // A block that may be released while queued work uses it: it goes straight back to the driver, which waits.
  std::shared_ptr<void> allocate(std::size_t bytes);
  // A block that is handed out again once it is released, so its holder must outlive the work that uses it.
  std::shared_ptr<void> allocate_pooled(std::size_t bytes);

  std::size_t bytes_in_use() const { return bytes_in_use_; }
  void trim();

 private:
  struct Block {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  Block acquire(std::size_t bytes);
  Block take_idle(std::size_t bytes);
  void keep_idle(Block block);
  std::shared_ptr<void> lend(Block block, bool pooled);

  Device device_;
  std::atomic<std::size_t> bytes_in_use_ = 0;
  std::mutex mutex_;
  // Oldest first.
  std::vector<Block> idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace hasten
