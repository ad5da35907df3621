#include "runtime/call_buffers.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"

namespace hasten {

CallBuffers::CallBuffers(const BuiltEngine& engine)
    : engine_(engine),
      device_(engine.resources.device()),
      input_stand_ins_(engine.model.inputs().size()),
      slots_(engine.model.outputs().size()) {}

bool CallBuffers::passes_through(const Tensor& tensor) const {
  return tensor.device() == device_ && is_aligned(tensor.data(), 16);
}

Call CallBuffers::open(std::span<const Tensor> inputs, Target target, std::span<const Tensor> outputs,
                       CUstream stream) {
  inputs_ = inputs;
  target_ = target;
  given_ = outputs;
  stream_ = stream;
  if (target != Target::CallersTensors) made_.resize(slots_.size());
  for (const Tensor& input : inputs) note_use(input);

  if (!std::ranges::all_of(inputs, [&](const Tensor& input) { return passes_through(input); })) {
    staged_inputs_.assign(inputs.begin(), inputs.end());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      if (passes_through(inputs[index])) continue;
      staged_inputs_[index] = reuse(input_stand_ins_[index], inputs[index].type(), inputs[index].shape());
      copy_elements(inputs[index], staged_inputs_[index], stream);
    }
    inputs_ = staged_inputs_;
  }
  return {inputs_, *this, stream};
}

const Tensor& CallBuffers::obtain(std::size_t index, DataType type, const Shape& shape) {
  Slot& slot = slots_.at(index);
  const Tensor& destination = destination_for(index, type, shape);
  note_use(destination);
  slot.destination = &destination;
  slot.written = passes_through(destination) ? &destination : &reuse(slot.stand_in, type, shape);
  return *slot.written;
}

void CallBuffers::adopt(std::size_t index, Tensor result) {
  const auto shares_memory = [&](const Tensor& other) { return overlap(result, other); };
  if (target_ == Target::CallersTensors || std::ranges::any_of(inputs_, shares_memory) ||
      std::ranges::any_of(made_, shares_memory)) {
    Outputs::adopt(index, std::move(result));
    return;
  }
  Slot& slot = slots_.at(index);
  made_[index] = std::move(result);
  slot.destination = slot.written = &made_[index];
}

void CallBuffers::deliver() {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (slot.written == nullptr) {
      fail(ErrorCode::Internal, R"(the {} back end did not write output "{}")", engine_.backend,
           engine_.model.outputs()[index].name);
    }
    if (slot.written != slot.destination) copy_elements(*slot.written, *slot.destination, stream_);
  }
}

std::vector<Tensor> CallBuffers::close() {
  for (Slot& slot : slots_) slot.destination = slot.written = nullptr;
  staged_inputs_.clear();
  used_.clear();
  return std::exchange(made_, {});
}

const Tensor& CallBuffers::destination_for(std::size_t index, DataType type, const Shape& shape) {
  if (target_ == Target::CallersTensors) {
    const Tensor& given = given_[index];
    if (given.type() != type || given.shape() != shape) {
      refuse(R"(output "{}" is {} for these inputs, but the tensor given for it is {})",
             engine_.model.outputs()[index].name, describe(type, shape), describe(given.type(), given.shape()));
    }
    return given;
  }
  Tensor& made = made_[index];
  if (!made.valid() || made.type() != type || made.shape() != shape) {
    const bool on_device = target_ == Target::NewOnDevice || device_ == Device::cpu();
    made = on_device ? engine_.resources.allocate(type, shape) : Tensor::empty(type, shape);
  }
  return made;
}

// Calls never overlap on the device, so one may overwrite what the one before it used.
const Tensor& CallBuffers::reuse(Tensor& buffer, DataType type, const Shape& shape) {
  if (!buffer.valid() || buffer.type() != type || buffer.shape() != shape) {
    buffer = {};
    buffer = engine_.resources.allocate(type, shape);
  }
  note_use(buffer);
  return buffer;
}

void CallBuffers::note_use(const Tensor& tensor) {
  if (tensor.owner()) used_.push_back(tensor.owner());
}

}  // namespace hasten
