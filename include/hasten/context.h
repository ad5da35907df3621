#pragma once

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hasten/model.h"
#include "hasten/progress.h"
#include "hasten/stream.h"
#include "hasten/tensor.h"

namespace hasten {

using NamedTensors = std::map<std::string, Tensor>;

// The outputs of one run, in the model's order and by name. They belong to the caller: no later run changes them.
class Results {
 public:
  std::size_t size() const { return tensors_.size(); }
  const Tensor& operator[](std::size_t index) const;
  const Tensor& operator[](std::string_view name) const;
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  friend class Context;
  Results(Model model, std::vector<Tensor> tensors) : model_(std::move(model)), tensors_(std::move(tensors)) {}

  Model model_;
  std::vector<Tensor> tensors_;
};

// One run at a time on an engine, which it keeps alive. A second thread that enters it fails with InvalidState.
// It stays usable after a refused input. Destroying it waits for its queued work.
class Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Runs and waits. Inputs may be on the host or on the engine's device, and are never written.
  // The outputs are on the device if any input is, and otherwise on the host.
  Results run(std::span<const Tensor> inputs);
  Results run(std::initializer_list<Tensor> inputs) { return run(std::span(inputs)); }
  Results run(const NamedTensors& inputs);

  // Queues a run that writes to the caller's `outputs`, after the stream's earlier work and this context's earlier
  // runs. With no stream it takes that of the engine's Resources. On a CPU it runs at once.
  // Owning tensors are kept alive for it. Borrowed memory must live until the stream has passed it.
  void enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Stream& stream);
  // Waits for the runs that were queued, and fails with any fault that they met.
  void wait();

  // Follows the runs that have slow work to do, as the first with each new shape has on a GPU. Null removes it.
  void set_progress_monitor(std::shared_ptr<ProgressMonitor> monitor);

  std::string summary() const;

 private:
  friend class Engine;
  struct State;
  explicit Context(std::shared_ptr<const struct BuiltEngine> engine);
  State& state() const;

  std::unique_ptr<State> state_;
};

std::ostream& operator<<(std::ostream& out, const Context& context);

}  // namespace hasten
