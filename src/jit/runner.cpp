#include "jit/runner.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>

#include "base/fail.h"
#include "onnx/graph_break.h"
#include "runtime/internals.h"

namespace hasten::jit {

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

void Runner::run(const Call& call) {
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
