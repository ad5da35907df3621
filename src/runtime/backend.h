#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "hasten/tensor.h"

namespace hasten {

class Options;
namespace onnx {
struct Model;
}

// What the runtime lends to a back end. It outlives everything that the back end makes, and is thread-safe.
class Services {
 public:
  virtual ~Services() = default;

  virtual Device device() const = 0;
  // The `threads` option, with 0 resolved.
  virtual int threads() const = 0;
  // Memory on `device()`, aligned to 256 bytes. Releasing it waits for queued work that may use it.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;

  // The disk cache. A key is any text that names all that its value depends on. A damaged entry reads as absent.
  virtual std::optional<std::string> cache_read(std::string_view key) = 0;
  virtual void cache_write(std::string_view key, std::string_view value) = 0;

  // Reports that `done` of the `total` steps of a slow phase are finished. The last call has `done == total`.
  // Only calls on the thread that entered the back end are shown. One of them fails with Cancelled if the user asks.
  virtual void progress(std::string_view phase, std::size_t done, std::size_t total) = 0;
  virtual bool logs_verbose() const = 0;
  virtual void log_verbose(std::string_view text) = 0;
};

// Where a run's results go.
class Outputs {
 public:
  virtual ~Outputs() = default;

  // The memory to write output `index` to: the caller's own tensor, or else a new one.
  // It is on the engine's device, aligned to 16 bytes, and overlaps no input.
  virtual const Tensor& obtain(std::size_t index, DataType type, const Shape& shape) = 0;
  // In place of `obtain`, for a back end on the CPU whose library allocates: hands over a finished output. The memory
  // must be the back end's to give away, or else part of an input or of another output.
  virtual void adopt(std::size_t index, Tensor result) {
    const Tensor& target = obtain(index, result.type(), result.shape());
    if (result.bytes() > 0) std::memcpy(target.data(), result.data(), result.bytes());
  }
};

struct Call {
  // In the model's order, checked against its signature, on the engine's device, and aligned to 16 bytes.
  std::span<const Tensor> inputs;
  Outputs& outputs;
  // The CUstream to queue on, whose device is current. Null on a CPU. Other threads may be queueing on it too, so a
  // back end that captures a graph does so on a stream of its own.
  void* stream = nullptr;
};

// The state of one Context. One thread uses it at a time, and its calls never overlap on the device.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual void run(const Call& call) = 0;
  // Fails with a fault that queued work has met, such as an index out of range. Called after a wait.
  virtual void check_finished() {}
};

// A compiled model. Safe to share between threads. It outlives its executors.
class Program {
 public:
  virtual ~Program() = default;

  virtual std::unique_ptr<Executor> make_executor() = 0;
};

struct BuildRequest {
  std::shared_ptr<const onnx::Model> model;
  const Options& options;
  std::shared_ptr<Services> services;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Why this machine cannot use the back end at all, or nothing if it can.
  virtual std::optional<std::string> why_unavailable() const = 0;
  // The same, for a back end whose options say where its library is.
  virtual std::optional<std::string> why_unavailable_with(const Options& /*options*/) const {
    return why_unavailable();
  }
  // Why the back end cannot honour the request, or nothing if it can.
  virtual std::optional<std::string> why_not(const BuildRequest& request) const = 0;
  // Fails with UnsupportedState if it finds only now that it cannot take the model. `auto` then tries the next.
  virtual std::unique_ptr<Program> compile(const BuildRequest& request) const = 0;
};

inline constexpr std::uint32_t backend_interface_version = 1;

}  // namespace hasten

// The one symbol that a back end's module exports. Gives null if `version` is not the one it was built with.
extern "C" const hasten::Backend* hasten_backend(std::uint32_t version);
