#include "backends/cuda/emit/index.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace hasten::cuda {
namespace {

using Bindings = std::map<std::string, std::int64_t>;

std::int64_t value_of(const Index& index, const Bindings& bindings) {
  std::int64_t sum = index.constant();
  for (const auto& [atom, factor] : index.terms()) {
    std::int64_t value = atom->divisor == 0 ? bindings.at(atom->key) : value_of(atom->source, bindings);
    // Kernels divide without a sign.
    EXPECT_GE(value, 0);
    if (atom->divisor != 0) value /= atom->divisor;
    if (atom->wraps) value %= atom->extent;
    EXPECT_LT(value, atom->extent);
    sum += factor * value;
  }
  return sum;
}

TEST(Index, KeepsItsValueThroughSimplification) {
  std::mt19937 random(1);
  const auto draw = [&](std::int64_t bound) { return static_cast<std::int64_t>(random() % bound); };
  for (int trial = 0; trial < 3000; ++trial) {
    Bindings bindings;
    std::vector<std::pair<Index, std::int64_t>> made;
    for (const char* name : {"a", "b", "c"}) {
      const std::int64_t extent = 1 + draw(24);
      made.emplace_back(Index::variable(name, extent, 0), bindings[name] = draw(extent));
    }
    for (int step = 0; step < 10; ++step) {
      const auto [x, value] = made[draw(std::ssize(made))];
      const auto [y, other] = made[draw(std::ssize(made))];
      const std::int64_t n = 1 + draw(12);
      const std::int64_t remainder = (value % n + n) % n;
      switch (draw(5)) {
        case 0: made.emplace_back(x * n + y, value * n + other); break;
        case 1: made.emplace_back(x * -1 + n, n - value); break;
        case 2: made.emplace_back(x / n, (value - remainder) / n); break;
        case 3: made.emplace_back(x % n, remainder); break;
        default: made.emplace_back((x / n * n + x % n).with_digits_joined(), value);
      }
      ASSERT_EQ(value_of(made.back().first, bindings), made.back().second);
    }
  }
}

TEST(Index, AReshapeAndItsInverseLeaveNoDivision) {
  const Index offset = Index::variable("row", 21, 0) * 40 + Index::variable("vec", 5, 0) * 8 + Index::lane(8);
  const Shape first{3, 7, 40};
  const Shape second{6, 5, 28};
  const Index back = flatten(reshaped(unflatten(offset, first), first, second), second);
  EXPECT_EQ(back, offset);
  EXPECT_TRUE(back.is_aligned_run(8));
}

TEST(Index, ATransposedVectorIsNotARun) {
  const Position position = unflatten(Index::variable("vec", 32, 0) * 8 + Index::lane(8), {16, 16});
  EXPECT_FALSE(flatten(Position{position[1], position[0]}, Shape{16, 16}).is_aligned_run(8));
}

}  // namespace
}  // namespace hasten::cuda
