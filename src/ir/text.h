#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace hasten::ir {

// The inputs and the nodes that an output depends on, one to a line, numbered afresh.
std::string to_text(const Graph& graph);
// Reads what `to_text` writes. A semicolon may stand for a line break.
Graph parse_ir(std::string_view text);

}  // namespace hasten::ir
