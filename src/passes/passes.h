#pragma once

#include "ir/graph.h"

namespace hasten::passes {

// Runs every pass that suits all targets, in order.
ir::Graph optimize(ir::Graph graph);

}  // namespace hasten::passes
