#pragma once

#include <cstdint>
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
  // Where a call's outputs end up.
  enum class Target : std::uint8_t { CallersTensors, NewOnHost, NewOnDevice };

  explicit CallBuffers(const BuiltEngine& engine);

  // Whether a back end can use the tensor as it is.
  bool passes_through(const Tensor& tensor) const;

  // Starts a call, and queues the copies that its inputs need. `outputs` is empty unless it is the target.
  Call open(std::span<const Tensor> inputs, Target target, std::span<const Tensor> outputs, CUstream stream);
  // Queues the copies that the outputs need, once the back end has run.
  void deliver();
  // The owners of all memory that the call has touched so far.
  const Owners& used() const { return used_; }
  // Ends the call, even one that failed, and gives the outputs that it made.
  std::vector<Tensor> close();

  const Tensor& obtain(std::size_t index, DataType type, const Shape& shape) override;
  void adopt(std::size_t index, Tensor result) override;

 private:
  struct Slot {
    // Where the output belongs, and where the back end writes it. Null until the back end asks.
    const Tensor* destination = nullptr;
    const Tensor* written = nullptr;
    Tensor stand_in;
  };

  const Tensor& destination_for(std::size_t index, DataType type, const Shape& shape);
  const Tensor& reuse(Tensor& buffer, DataType type, const Shape& shape);
  void note_use(const Tensor& tensor);

  const BuiltEngine& engine_;
  Device device_;
  std::vector<Tensor> input_stand_ins_;
  std::vector<Slot> slots_;

  // Of the current call.
  std::span<const Tensor> inputs_;
  std::vector<Tensor> staged_inputs_;
  Target target_ = Target::NewOnHost;
  std::span<const Tensor> given_;
  std::vector<Tensor> made_;
  CUstream stream_ = nullptr;
  Owners used_;
};

}  // namespace hasten
