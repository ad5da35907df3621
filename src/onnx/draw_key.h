#pragma once

#include <cstddef>
#include <cstdint>

// A model that draws random numbers has one hidden input after its own, which makes each run's draws new.
namespace hasten::onnx {

// The elements of that input, which is a u64 vector. The bits of each must be well mixed.
struct DrawKey {
  static constexpr std::int64_t words = 2;
  // Which of its inputs a node that draws finds the key in.
  static constexpr std::size_t operand = 1;

  // For nodes that have a seed. It follows from the number of runs that the context has made.
  std::uint64_t repeatable;
  // For the others.
  std::uint64_t fresh;
};

static_assert(sizeof(DrawKey) == DrawKey::words * sizeof(std::uint64_t));

}  // namespace hasten::onnx
