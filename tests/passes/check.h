#pragma once

#include <string>

#include "passes/passes.h"
#include "support/arrays.h"
#include "support/graphs.h"

namespace hasten::passes {

// Whether `pass` turns `shared + before` into `shared + after`, and keeps its values. Each of the two defines %y.
inline testing::AssertionResult rewrites(ir::Graph (*pass)(ir::Graph), const std::string& shared,
                                         const std::string& before, const std::string& after) {
  const ir::Graph graph = ir::parse_ir(shared + ";" + before + "; return %y");
  const ir::Graph result = pass(graph);
  const std::vector<Array> inputs = test::random_inputs(graph, 0);
  const double error = test::relative_error(test::outputs_of(result, inputs), test::outputs_of(graph, inputs));
  const double tolerance = size_of(graph[graph.outputs[0]].type) == 2 ? 2e-3 : 1e-6;
  if (error > tolerance) return testing::AssertionFailure() << "the error is " << error << " in\n" << to_text(result);
  return test::same_graph(result, shared + ";" + after + "; return %y");
}

inline testing::AssertionResult keeps(ir::Graph (*pass)(ir::Graph), const std::string& shared,
                                      const std::string& text) {
  return rewrites(pass, shared, text, text);
}

}  // namespace hasten::passes
