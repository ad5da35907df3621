#pragma once

#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/built_engine.h"
#include "runtime/queued_work.h"

namespace hasten {

// Stands between the caller's tensors and a back end, which needs them on its device and aligned. Tensors that are so
// already pass straight through. The others go through buffers that are kept from call to call.
class CallBuffers final : public Outputs {
 public:
  explicit CallBuffers(const BuiltEngine& engine);

  // Whether a back end can use the tensor as it is.
  bool passes_through(const Tensor& tensor) const;

  // Starts a call, and queues the copies that its inputs need. An output that is not valid is allocated: on the device
  // if any input is there, and otherwise on the host.
  Call open(std::span<const Tensor> inputs, std::span<const Tensor> outputs, CUstream stream, bool captured);
  // Queues the copies that the outputs need, once the back end has run.
  void deliver();
  // The owners of all memory that the call has touched so far.
  const Owners& used() const { return used_; }
  // Ends the call, even one that failed.
  void close();

  // The last call's outputs in their real shapes, and after them its debug tensors. None is valid after `forget`.
  std::span<const Tensor> results() const { return results_; }
  void forget();

  const Tensor& obtain(std::size_t index, DataType type, const Shape& shape) override;
  void adopt(std::size_t index, Tensor result) override;
  void hold(const std::shared_ptr<const void>& owner) override;

 private:
  struct Slot {
    // Where the back end writes the output: its result, or else the stand-in. Null until the back end asks.
    const Tensor* written = nullptr;
    Tensor stand_in;
  };

  bool is_given(std::size_t index) const { return index < given_.size() && given_[index].valid(); }
  void stage(std::size_t index);
  void place_result(std::size_t index, DataType type, const Shape& shape);
  const Tensor& reuse(Tensor& buffer, DataType type, const Shape& shape);

  const BuiltEngine& engine_;
  ResourcesState& resources_;
  bool pinned_;
  std::vector<Tensor> input_stand_ins_;
  std::vector<Slot> slots_;
  std::vector<Tensor> results_;

  // Of the current call.
  std::span<const Tensor> inputs_;
  std::vector<Tensor> staged_inputs_;
  std::span<const Tensor> given_;
  bool on_host_ = true;
  CUstream stream_ = nullptr;
  bool captured_ = false;
  Owners used_;
};

}  // namespace hasten
