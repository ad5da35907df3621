#include "support/arrays.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "eval/evaluate.h"

namespace hasten::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

Array random_array(DataType type, const Shape& shape, std::uint64_t seed) {
  // The standard fixes the engine's sequence, but not those of the distributions.
  std::mt19937_64 engine(seed);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    if (is_float(type)) {
      value = (static_cast<double>(engine() >> 11) * 0x1p-52) - 1;
    } else {
      value = static_cast<double>(engine() % (type == DataType::Bool ? 2 : 9)) - (type <= DataType::I64 ? 4 : 0);
    }
  }
  return eval::from_doubles(type, shape, values);
}

std::vector<Array> random_inputs(const ir::Graph& graph, std::uint64_t seed) {
  std::mt19937_64 seeds(seed);
  std::vector<Array> inputs;
  inputs.reserve(graph.inputs.size());
  for (const ir::NodeId id : graph.inputs) inputs.push_back(random_array(graph[id].type, graph[id].shape, seeds()));
  return inputs;
}

std::vector<Array> outputs_of(const ir::Graph& graph, const std::vector<Array>& inputs) {
  return eval::evaluate(graph, graph.outputs, inputs);
}

double relative_error(const Array& actual, const Array& expected, double least_scale) {
  if (actual.type != expected.type || actual.shape != expected.shape) return infinity;
  if (!is_float(expected.type)) return eval::to_ints(actual) == eval::to_ints(expected) ? 0 : infinity;

  const std::vector<double> got = eval::to_doubles(actual);
  const std::vector<double> wanted = eval::to_doubles(expected);
  double error = 0;
  double scale = 0;
  for (std::size_t index = 0; index < got.size(); ++index) {
    if (std::isfinite(got[index]) && std::isfinite(wanted[index])) {
      error += (got[index] - wanted[index]) * (got[index] - wanted[index]);
      scale += wanted[index] * wanted[index];
    } else if (got[index] != wanted[index] && !(std::isnan(got[index]) && std::isnan(wanted[index]))) {
      return infinity;
    }
  }
  return error == 0 ? 0
                    : std::sqrt(error / std::max(scale, least_scale * least_scale * static_cast<double>(got.size())));
}

double relative_error(const std::vector<Array>& actual, const std::vector<Array>& expected, double least_scale) {
  if (actual.size() != expected.size()) return infinity;
  double largest = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    largest = std::max(largest, relative_error(actual[index], expected[index], least_scale));
  }
  return largest;
}

}  // namespace hasten::test
