#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "gpu/driver.h"
#include "hasten/model.h"
#include "hasten/resources.h"
#include "hasten/stream.h"
#include "runtime/device_memory.h"

namespace hasten {

namespace onnx {
struct Model;
}

struct StreamState {
  CUstream handle = nullptr;
  // Null for CUDA's default streams, which belong to whichever context is current.
  CUcontext context = nullptr;
  Device device;
  // An owned stream lives as long as this state does. A borrowed one may be destroyed between any two calls.
  bool owned = false;

  // Fails unless work for `wanted` can be queued on the stream.
  void check_serves(Device wanted) const;
};
using StreamRef = std::shared_ptr<const StreamState>;

struct ResourcesState {
  Device device;
  std::shared_ptr<Logger> logger;
  std::shared_ptr<DeviceMemory> memory;
  std::mutex stream_mutex;
  // Null on a CPU.
  StreamRef stream;

  StreamRef current_stream() {
    const std::scoped_lock lock(stream_mutex);
    return stream;
  }
};

struct ModelState {
  std::shared_ptr<const onnx::Model> source;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

// The runtime's way into the public handles.
struct Internals {
  // Fails if the stream was moved from.
  static const StreamRef& of(const Stream& stream);
  static ResourcesState& of(const Resources& resources) { return *resources.state_; }
  static const ModelState& of(const Model& model) { return *model.state_; }
  static Stream share(StreamRef stream) { return Stream(std::move(stream)); }
};

// Copies between tensors of equal size. If either is on a GPU, which must be current, the copy is queued on `stream`.
void copy_elements(const Tensor& from, const Tensor& to, CUstream stream);

}  // namespace hasten
