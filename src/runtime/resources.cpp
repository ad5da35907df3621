#include "hasten/resources.h"

#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"
#include "runtime/internals.h"
#include "runtime/log.h"

namespace hasten {

void copy_elements(const Tensor& from, const Tensor& to, CUstream stream) {
  if (from.bytes() == 0) return;
  if (from.device() == Device::cpu() && to.device() == Device::cpu()) {
    std::memmove(to.data(), from.data(), from.bytes());
    return;
  }
  gpu::check(gpu::driver().cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to.data()),
                                         reinterpret_cast<CUdeviceptr>(from.data()), from.bytes(), stream),
             "copy a tensor");
}

int gpu_count() {
  try {
    return gpu::device_count();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::FailedInitialization) return 0;
    throw;
  }
}

Resources::Resources(Device device, std::shared_ptr<Logger> logger) : state_(std::make_shared<ResourcesState>()) {
  if (device.kind == Device::Kind::Cpu && device.index != 0) refuse("the CPU's index is 0, not {}", device.index);
  state_->device = device;
  state_->logger = logger ? std::move(logger) : standard_error_logger();
  state_->memory = std::make_shared<DeviceMemory>(device);
  if (device.kind == Device::Kind::Cuda) state_->stream = Internals::of(Stream(device));
}

Device Resources::device() const { return state_->device; }

Stream Resources::stream() const {
  if (device().kind == Device::Kind::Cpu) fail(ErrorCode::InvalidState, "resources on the CPU have no stream");
  return Internals::share(state_->current_stream());
}

void Resources::set_stream(const Stream& stream) const {
  StreamRef replacement = Internals::of(stream);
  replacement->check_serves(device());
  const std::scoped_lock lock(state_->stream_mutex);
  state_->stream.swap(replacement);
}

void Resources::synchronize() const {
  if (device().kind == Device::Kind::Cpu) return;
  const gpu::DeviceScope scope(device());
  stream().synchronize();
}

Tensor Resources::allocate(DataType type, Shape shape) const {
  std::shared_ptr<void> memory = state_->memory->allocate_pooled(bytes_of(type, shape));
  void* data = memory.get();
  return {type, std::move(shape), device(), data, std::move(memory)};
}

void Resources::copy(const Tensor& from, const Tensor& to) const {
  for (const Tensor* tensor : {&from, &to}) {
    if (!tensor->valid()) refuse("cannot copy a tensor that has no memory");
    if (tensor->device() != Device::cpu() && tensor->device() != device()) {
      refuse("resources on {} cannot copy a tensor on {}", name_of(device()), name_of(tensor->device()));
    }
  }
  if (from.type() != to.type() || from.shape() != to.shape()) {
    refuse("cannot copy a tensor {} to one {}", describe(from.type(), from.shape()), describe(to.type(), to.shape()));
  }
  const gpu::DeviceScope scope(device());
  const StreamRef stream = state_->current_stream();
  copy_elements(from, to, stream ? stream->handle : nullptr);
  if (stream) Internals::share(stream).synchronize();
}

Tensor Resources::to_device(const Tensor& tensor) const {
  if (tensor.device() == device()) return tensor;
  Tensor result = allocate(tensor.type(), tensor.shape());
  copy(tensor, result);
  return result;
}

Tensor Resources::to_host(const Tensor& tensor) const {
  if (tensor.device() == Device::cpu()) return tensor;
  Tensor result = Tensor::empty(tensor.type(), tensor.shape());
  copy(tensor, result);
  return result;
}

std::size_t Resources::bytes_in_use() const { return state_->memory->bytes_in_use(); }

void Resources::trim() const { state_->memory->trim(); }

}  // namespace hasten
