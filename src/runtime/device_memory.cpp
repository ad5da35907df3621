#include "runtime/device_memory.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"

namespace hasten {
namespace {

using gpu::driver;

constexpr std::size_t alignment = 256;
// Room for the outputs of a few large runs, and little beside a GPU's memory.
constexpr std::size_t most_idle_bytes = std::size_t{512} << 20;
constexpr std::size_t most_idle_blocks = 256;

// Eight classes to each doubling: near sizes share blocks, and at most an eighth is wasted.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, alignment);
  return std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

struct DeviceMemory::Lease {
  std::shared_ptr<DeviceMemory> lender;
  Block block;
  bool pooled;

  // A weak pointer keeps the deleter itself, so the deleter lets go of all that it holds.
  void operator()(void* /*address*/) {
    const std::shared_ptr<DeviceMemory> self = std::move(lender);
    Block returned = std::move(block);
    self->bytes_in_use_ -= returned.bytes;
    if (returned.address == nullptr) return;
    pooled&& returned.source == self->source_.get() ? self->keep_idle(std::move(returned)) : self->release(returned);
  }
};

std::shared_ptr<void> DeviceMemory::allocate(std::size_t bytes) { return lend(acquire(bytes), false); }

std::shared_ptr<void> DeviceMemory::allocate_pooled(std::size_t bytes) {
  // The C library has a pool of its own.
  if (device_.kind == Device::Kind::Cpu) return allocate(bytes);
  Block block = take_idle(size_class(bytes));
  return lend(block.address != nullptr ? std::move(block) : acquire(size_class(bytes)), true);
}

std::shared_ptr<void> DeviceMemory::grow(std::shared_ptr<void> memory, std::size_t bytes) {
  // Queued work holds the blocks that it uses, so a block with one owner is idle.
  Block* old = memory.use_count() == 1 ? &std::get_deleter<Lease>(memory)->block : nullptr;
  if (old != nullptr && old->source && old->source == source_.get()) {
    const gpu::DeviceScope scope(device_);
    Block grown{call_back([&] { return old->source->allocator->reallocate(old->address, alignment, bytes); }), bytes,
                old->source};
    if (grown.address != nullptr) {
      old->address = nullptr;
      check_from_allocator(grown);
      return lend(std::move(grown), false);
    }
  }
  memory.reset();
  return lend(acquire(bytes, AllocationFlags::Resizable), false);
}

void DeviceMemory::set_allocator(std::shared_ptr<GpuAllocator> allocator) {
  const gpu::DeviceScope scope(device_);
  source_.set(allocator ? std::make_shared<Source>(Source{std::move(allocator), gpu::make_stream()}) : nullptr);
  trim();
}

bool DeviceMemory::trim() {
  std::vector<Block> freed;
  {
    const std::scoped_lock lock(mutex_);
    freed.swap(idle_);
    idle_bytes_ = 0;
  }
  for (const Block& block : freed) release(block);
  return !freed.empty();
}

DeviceMemory::Block DeviceMemory::acquire(std::size_t bytes, AllocationFlags flags) {
  const gpu::DeviceScope scope(device_);
  const std::size_t asked = std::max<std::size_t>(bytes, 1);
  Block block{.bytes = bytes, .source = source_.get()};
  if (const Source* source = block.source.get()) {
    block.address =
        call_back([&] { return source->allocator->allocate(asked, alignment, flags, source->stream.get()); });
    check_from_allocator(block);
  } else {
    block.address = ask_driver(asked);
  }
  return block;
}

void* DeviceMemory::ask_driver(std::size_t bytes) {
  void* address = nullptr;
  if (device_.kind == Device::Kind::Cpu) {
    address = ::operator new(bytes, std::align_val_t{alignment}, std::nothrow);
    if (address == nullptr) fail(ErrorCode::FailedAllocation, "could not allocate {} bytes of host memory", bytes);
    return address;
  }
  const auto ask = [&] {
    if (kind_ == Kind::Pinned) return driver().cuMemHostAlloc(&address, bytes, CU_MEMHOSTALLOC_PORTABLE);
    CUdeviceptr on_device = 0;
    const CUresult result = driver().cuMemAlloc(&on_device, bytes);
    address = reinterpret_cast<void*>(on_device);
    return result;
  };
  CUresult result = ask();
  if (result == CUDA_ERROR_OUT_OF_MEMORY && trim()) result = ask();
  gpu::check(result, fmt::format("allocate {} bytes {}", bytes,
                                 kind_ == Kind::Pinned ? "of pinned memory" : "on " + name_of(device_)));
  return address;
}

void DeviceMemory::check_from_allocator(const Block& block) {
  if (block.address == nullptr) {
    // The caller may try again, and then there is more room.
    trim();
    fail(ErrorCode::FailedAllocation, "could not allocate {} bytes on {}: the allocator has no memory", block.bytes,
         name_of(device_));
  }
  const CUresult result = driver().cuStreamSynchronize(block.source->stream.get());
  if (result == CUDA_SUCCESS && is_aligned(block.address, alignment)) return;
  release(block);
  gpu::check(result, "wait for the allocator");
  fail(ErrorCode::FailedAllocation,
       "could not allocate {} bytes on {}: the allocator's block is not aligned to {} bytes", block.bytes,
       name_of(device_), alignment);
}

void DeviceMemory::release(const Block& block) const noexcept {
  if (device_.kind == Device::Kind::Cpu) return ::operator delete(block.address, std::align_val_t{alignment});
  const gpu::DeviceScope scope(device_);
  if (!block.source) {
    kind_ == Kind::Pinned ? driver().cuMemFreeHost(block.address)
                          : driver().cuMemFree(reinterpret_cast<CUdeviceptr>(block.address));
    return;
  }
  try {
    if (block.source->allocator->deallocate(block.address, block.source->stream.get())) return;
    log_.is_fatal(Severity::Error, ErrorCode::CallbackFailed,
                  fmt::format("the allocator failed to take back a block of {} bytes", block.bytes));
  } catch (...) {
    note_ignored_throw(QuietCallback::Deallocate);
  }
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
  {
    const std::scoped_lock lock(mutex_);
    idle_bytes_ += block.bytes;
    idle_.push_back(std::move(block));
    while (idle_.size() > 1 && (idle_bytes_ > most_idle_bytes || idle_.size() > most_idle_blocks)) {
      idle_bytes_ -= idle_.front().bytes;
      freed.push_back(std::move(idle_.front()));
      idle_.erase(idle_.begin());
    }
  }
  for (const Block& oldest : freed) release(oldest);
}

std::shared_ptr<void> DeviceMemory::lend(Block block, bool pooled) {
  bytes_in_use_ += block.bytes;
  void* address = block.address;
  return {address, Lease{shared_from_this(), std::move(block), pooled}};
}

}  // namespace hasten
