#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace hasten::test {

// Floats are uniform in [-1, 1), integers in [-4, 4] (or [0, 8] if unsigned), and half of all bools are true.
Array random_array(DataType type, const Shape& shape, std::uint64_t seed);
std::vector<Array> random_inputs(const ir::Graph& graph, std::uint64_t seed);

// The graph's outputs, from the evaluator.
std::vector<Array> outputs_of(const ir::Graph& graph, const std::vector<Array>& inputs);

// For floats, |actual - expected| / |expected| in the L2 norm. A result that cancels to nothing has no scale of its
// own, so the expected elements count as having a root mean square of at least `least_scale`. It is infinite if a type,
// a shape, an integer or a bool differs, or if NaNs or infinities are not the same.
double relative_error(const Array& actual, const Array& expected, double least_scale = 0);
// The largest error of any pair.
double relative_error(const std::vector<Array>& actual, const std::vector<Array>& expected, double least_scale = 0);

}  // namespace hasten::test
