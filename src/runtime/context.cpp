#include "hasten/context.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <ostream>
#include <utility>

#include "base/fail.h"
#include "runtime/built_engine.h"
#include "runtime/call_buffers.h"
#include "runtime/internals.h"
#include "runtime/progress_scope.h"
#include "runtime/queued_work.h"

namespace hasten {
namespace {

using Target = CallBuffers::Target;

// Holds a context for the length of one public call, with its device current.
class Entry {
 public:
  Entry(std::atomic<bool>& busy, Device device) : scope_(device), busy_(busy) {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      fail(ErrorCode::InvalidState, "the context is busy with another call; give each thread a context of its own");
    }
  }
  ~Entry() { busy_.store(false, std::memory_order_release); }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

 private:
  gpu::DeviceScope scope_;
  std::atomic<bool>& busy_;
};

}  // namespace

struct Context::State {
  explicit State(std::shared_ptr<const BuiltEngine> built)
      : engine(std::move(built)), device(engine->resources.device()), buffers(*engine) {
    const gpu::DeviceScope scope(device);
    executor = engine->program->make_executor();
    if (device.kind == Device::Kind::Cuda) queue.emplace();
  }

  ~State() {
    const gpu::DeviceScope scope(device);
    queue.reset();
    executor.reset();
  }

  // Runs the back end, on `stream` if the device has streams, and gives the outputs that were made.
  std::vector<Tensor> launch(std::span<const Tensor> inputs, Target target, std::span<const Tensor> outputs,
                             const StreamRef& stream, bool captured) {
    const ProgressScope progress(monitor.get());
    if (stream && !captured) queue->begin(stream);
    std::exception_ptr failure;
    try {
      executor->run(buffers.open(inputs, target, outputs, stream ? stream->handle : nullptr));
      buffers.deliver();
    } catch (...) {
      failure = std::current_exception();
    }
    // A call that failed may have queued work too. The first error stands.
    try {
      if (captured) {
        queue->keep_for_life(buffers.used());
      } else if (stream) {
        queue->end(buffers.used());
        if (failure) queue->wait();
      }
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
    std::vector<Tensor> made = buffers.close();
    if (failure) std::rethrow_exception(failure);
    return made;
  }

  // Waiting runs have a stream to themselves, so that contexts run side by side. It follows that of the resources.
  const StreamRef& stream_for_run() {
    if (!queue) return own_stream;
    const StreamRef shared = Internals::of(engine->resources).current_stream();
    if (gpu::is_capturing(shared->handle)) {
      fail(ErrorCode::InvalidState, "run waits, so it cannot be captured in a CUDA graph; use enqueue");
    }
    if (!own_stream) {
      handover = gpu::make_event();
      own_stream = Internals::of(Stream(device));
    }
    gpu::check(gpu::driver().cuEventRecord(handover.get(), shared->handle), "mark the stream's earlier work");
    gpu::check(gpu::driver().cuStreamWaitEvent(own_stream->handle, handover.get(), CU_EVENT_WAIT_DEFAULT),
               "order a run after the stream's earlier work");
    return own_stream;
  }

  void enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const StreamRef& stream) {
    const Entry entry(busy, device);
    engine->signature.check_inputs(inputs);
    engine->signature.check_outputs(outputs, inputs);
    const bool captured = stream && gpu::is_capturing(stream->handle);
    const auto passes = [&](const Tensor& tensor) { return buffers.passes_through(tensor); };
    if (captured && !(std::ranges::all_of(inputs, passes) && std::ranges::all_of(outputs, passes))) {
      refuse("while a stream is captured, all tensors must be on {} and aligned to 16 bytes", name_of(device));
    }
    launch(inputs, Target::CallersTensors, outputs, stream, captured);
    if (!stream) wait();
  }

  void wait() {
    if (queue) queue->wait();
    executor->check_finished();
  }

  std::shared_ptr<const BuiltEngine> engine;
  Device device;
  std::atomic<bool> busy = false;
  std::shared_ptr<ProgressMonitor> monitor;
  std::unique_ptr<Executor> executor;
  CallBuffers buffers;
  // On a GPU only.
  std::optional<QueuedWork> queue;
  StreamRef own_stream;
  gpu::Event handover;
};

Context::Context(std::shared_ptr<const BuiltEngine> engine) : state_(std::make_unique<State>(std::move(engine))) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

Context::State& Context::state() const {
  if (!state_) fail(ErrorCode::InvalidState, "the context was moved from");
  return *state_;
}

Results Context::run(std::span<const Tensor> inputs) {
  State& self = state();
  const Entry entry(self.busy, self.device);
  self.engine->signature.check_inputs(inputs);
  const bool on_host = std::ranges::all_of(inputs, [](const Tensor& input) { return input.device() == Device::cpu(); });
  std::vector<Tensor> outputs =
      self.launch(inputs, on_host ? Target::NewOnHost : Target::NewOnDevice, {}, self.stream_for_run(), false);
  self.wait();
  return {self.engine->model, std::move(outputs)};
}

Results Context::run(const NamedTensors& inputs) { return run(state().engine->signature.in_order(inputs)); }

void Context::enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  state().enqueue(inputs, outputs, Internals::of(state().engine->resources).current_stream());
}

void Context::enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Stream& stream) {
  const StreamRef& chosen = Internals::of(stream);
  chosen->check_serves(state().device);
  state().enqueue(inputs, outputs, chosen);
}

void Context::wait() {
  const Entry entry(state().busy, state().device);
  state().wait();
}

void Context::set_progress_monitor(std::shared_ptr<ProgressMonitor> monitor) {
  const Entry entry(state().busy, state().device);
  state().monitor = std::move(monitor);
}

std::string Context::summary() const { return state().engine->summary("Context"); }

std::ostream& operator<<(std::ostream& out, const Context& context) { return out << context.summary(); }

const Tensor& Results::operator[](std::size_t index) const {
  if (index >= size()) refuse("there is no output {}; the model has {}", index, size());
  return tensors_[index];
}

const Tensor& Results::operator[](std::string_view name) const {
  const std::vector<TensorInfo>& infos = model_.outputs();
  const auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found == infos.end()) refuse(R"(there is no output "{}"; the outputs are {})", name, list_names(infos));
  return tensors_[static_cast<std::size_t>(found - infos.begin())];
}

}  // namespace hasten
