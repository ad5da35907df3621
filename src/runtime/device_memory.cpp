#include "runtime/device_memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"
#include "gpu/driver.h"

namespace hasten {
namespace {

// Room for the outputs of a few large runs, and little beside a GPU's memory.
constexpr std::size_t most_idle_bytes = std::size_t{512} << 20;
constexpr std::size_t most_idle_blocks = 256;

// Eight classes to each doubling: near sizes share blocks, and at most an eighth is wasted.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

std::shared_ptr<void> DeviceMemory::allocate(std::size_t bytes) { return lend(acquire(bytes), false); }

std::shared_ptr<void> DeviceMemory::allocate_pooled(std::size_t bytes) {
  // The C library has a pool of its own.
  if (device_.kind == Device::Kind::Cpu) return allocate(bytes);
  Block block = take_idle(size_class(bytes));
  return lend(block.memory ? std::move(block) : acquire(size_class(bytes)), true);
}

void DeviceMemory::trim() {
  // Freeing waits for the device, so it happens after the lock is dropped.
  std::vector<Block> freed;
  const std::scoped_lock lock(mutex_);
  freed.swap(idle_);
  idle_bytes_ = 0;
}

DeviceMemory::Block DeviceMemory::acquire(std::size_t bytes) {
  if (device_.kind == Device::Kind::Cpu) return {allocate_host(bytes), bytes};

  CUcontext context = gpu::primary_context(device_.index);
  const gpu::DeviceScope scope(context);
  CUdeviceptr address = 0;
  const auto ask_driver = [&] { return gpu::driver().cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)); };
  CUresult result = ask_driver();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    trim();
    result = ask_driver();
  }
  gpu::check(result, fmt::format("allocate {} bytes on {}", bytes, name_of(device_)));
  const auto free_block = [context](void* block) {
    const gpu::DeviceScope freeing(context);
    gpu::driver().cuMemFree(reinterpret_cast<CUdeviceptr>(block));
  };
  return {std::shared_ptr<void>(reinterpret_cast<void*>(address), free_block), bytes};
}

DeviceMemory::Block DeviceMemory::take_idle(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  // The newest first, so that a steady caller sees the same addresses and its CUDA graph needs no patching.
  const auto found = std::ranges::find(idle_.rbegin(), idle_.rend(), bytes, &Block::bytes);
  if (found == idle_.rend()) return {};
  Block block = std::move(*found);
  idle_.erase(std::next(found).base());
  idle_bytes_ -= bytes;
  return block;
}

void DeviceMemory::keep_idle(Block block) {
  std::vector<Block> freed;
  const std::scoped_lock lock(mutex_);
  idle_bytes_ += block.bytes;
  idle_.push_back(std::move(block));
  while (idle_.size() > 1 && (idle_bytes_ > most_idle_bytes || idle_.size() > most_idle_blocks)) {
    idle_bytes_ -= idle_.front().bytes;
    freed.push_back(std::move(idle_.front()));
    idle_.erase(idle_.begin());
  }
}

std::shared_ptr<void> DeviceMemory::lend(Block block, bool pooled) {
  bytes_in_use_ += block.bytes;
  void* address = block.memory.get();
  return {address, [self = shared_from_this(), block = std::move(block), pooled](void*) mutable {
            Block returned = std::move(block);
            self->bytes_in_use_ -= returned.bytes;
            if (pooled) self->keep_idle(std::move(returned));
          }};
}

}  // namespace hasten
