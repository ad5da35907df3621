#include "jit/runner.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <random>

#include "base/fail.h"
#include "base/hash.h"
#include "onnx/draw_key.h"
#include "onnx/graph_break.h"
#include "runtime/internals.h"

namespace hasten::jit {
namespace {

std::uint64_t system_entropy() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

Call with_inputs(Call call, std::span<const Tensor> inputs) {
  call.inputs = inputs;
  return call;
}

}  // namespace

class Runner::Results final : public Outputs {
 public:
  explicit Results(Runner& runner) : runner_(runner) {}

  const Tensor& obtain(std::size_t index, DataType type, const Shape& shape) override {
    if (tensors.size() <= index) tensors.resize(index + 1);
    return tensors[index] = runner_.allocate(type, shape);
  }

  std::deque<Tensor> tensors;

 private:
  Runner& runner_;
};

Runner::Runner(PlanCache& plans, Services& services, RunPlan run_plan)
    : plans_(plans),
      services_(services),
      run_plan_(std::move(run_plan)),
      entropy_(plans.draws() ? system_entropy() : 0) {}

void Runner::run(const Call& call) {
  if (!plans_.draws()) return run_pieces(call);
  if (call.captured) {
    fail(ErrorCode::InvalidState,
         "this model draws random numbers, so it cannot be captured: each replay would get the same ones");
  }
  const std::vector<Tensor> inputs = inputs_and_key(call);
  const Hash count{runs_++};
  onnx::DrawKey key{.repeatable = combine(count, Hash{}).low, .fresh = combine(count, Hash{entropy_}).low};
  // The driver has read pageable memory by the time that it has queued the copy.
  copy_elements(Tensor::borrow(DataType::U64, inputs.back().shape(), &key), inputs.back(),
                static_cast<CUstream>(call.stream));
  run_pieces(with_inputs(call, inputs));
}

std::shared_ptr<const Piece> Runner::rehearse(PlanCache& plans, Services& services, const Call& call) {
  if (!plans.draws()) return plans.piece_for(nullptr, call);
  // Any bits are a valid key, so none are written.
  Runner runner(plans, services, nullptr);
  const std::vector<Tensor> inputs = runner.inputs_and_key(call);
  return plans.piece_for(nullptr, with_inputs(call, inputs));
}

std::vector<Tensor> Runner::inputs_and_key(const Call& call) {
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  inputs.push_back(allocate(DataType::U64, {onnx::DrawKey::words}));
  return inputs;
}

void Runner::run_pieces(const Call& call) {
  using Source = onnx::Handover::Source;
  std::shared_ptr<const Piece> piece = plans_.piece_for(nullptr, call);
  if (!piece->handover) return run_plan_(piece->plan, call);

  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  std::map<std::size_t, std::vector<Tensor>> piles;
  while (piece->handover) {
    Results results(*this);
    if (piece->plan) run_plan_(piece->plan, {inputs, results, call.stream});
    for (const auto& [output, pile] : piece->handover->spills) piles[pile].push_back(results.tensors.at(output));
    std::vector<Tensor> next;
    for (const auto& [kind, index] : piece->handover->sources) {
      if (kind == Source::Kind::Pile) {
        next.push_back(joined(piles.extract(index).mapped(), call.stream));
      } else {
        next.push_back(kind == Source::Kind::Input ? inputs[index] : results.tensors.at(index));
      }
    }
    inputs = std::move(next);
    piece = plans_.piece_for(piece.get(), {inputs, call.outputs, call.stream});
  }
  run_plan_(piece->plan, {inputs, call.outputs, call.stream});
}

Tensor Runner::allocate(DataType type, const Shape& shape) {
  constexpr std::size_t least_bytes = 256;
  const std::size_t bytes = std::bit_ceil(std::max(Array{type, shape}.bytes(), least_bytes));
  std::vector<std::shared_ptr<void>>& idle = idle_[bytes];
  if (idle.empty()) idle.push_back(services_.allocate(bytes));
  const std::shared_ptr<void> block = std::move(idle.back());
  idle.pop_back();
  const std::shared_ptr<void> loan(block.get(), [&idle, block](void*) { idle.push_back(block); });
  return {type, shape, services_.device(), block.get(), loan};
}

Tensor Runner::joined(std::span<const Tensor> parts, void* stream) {
  const Tensor& first = parts.front();
  Shape shape = first.shape();
  shape[0] = 0;
  for (const Tensor& part : parts) {
    if (part.type() != first.type() ||
        !std::equal(shape.begin() + 1, shape.end(), part.shape().begin() + 1, part.shape().end())) {
      refuse("a loop cannot stack the outputs of its turns: {} and {}", describe(first.type(), first.shape()),
             describe(part.type(), part.shape()));
    }
    shape[0] += part.shape()[0];
  }
  Tensor whole = allocate(first.type(), shape);
  auto* place = static_cast<std::byte*>(whole.data());
  for (const Tensor& part : parts) {
    copy_elements(part, Tensor::borrow(part.type(), part.shape(), place, whole.device()),
                  static_cast<CUstream>(stream));
    place += part.bytes();
  }
  return whole;
}

}  // namespace hasten::jit
