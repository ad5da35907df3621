#include "passes/passes.h"

namespace hasten::passes {

ir::Graph optimize(ir::Graph graph) {
  graph.prune();
  return graph;
}

}  // namespace hasten::passes
