#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace hasten::test {

struct RandomGraphOptions {
  // Each step is one primitive, or one of the layers that exporters spell with several.
  int steps = 10;
  // The type of the floats.
  DataType type = DataType::F32;
  // The sizes that axes are drawn from.
  Shape sizes = {1, 2, 3, 4, 5, 8};
  // A larger result is built, but nothing reads it.
  std::int64_t most_elements = 4096;
};

// A graph over all the primitives that depends only on its arguments, for the inputs of `random_inputs`.
// It is well conditioned: values stay finite and near 1, and steps such as Floor and Less read only values that no
// rounding has touched. So two right implementations agree closely, by `relative_error` with a least scale of 1.
ir::Graph random_graph(std::uint64_t seed, const RandomGraphOptions& options = {});

}  // namespace hasten::test
