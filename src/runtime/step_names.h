#pragma once

#include <vector>

#include "runtime/backend.h"

namespace hasten {

namespace onnx {
struct Graph;
}

// Names the steps of one run after the model's nodes.
//
// Rewrites leave most nodes with no trace in any step. Such a node belongs to the step that reads its weights. Failing
// that, a bias or an activation belongs to the product before it, and any other node to the steps that use its result.
std::vector<ProfiledStep> name_steps(const onnx::Graph& graph, std::vector<TimedStep> steps);

}  // namespace hasten
