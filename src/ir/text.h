#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace hasten::ir {

// The inputs and the nodes that an output depends on, one to a line, numbered afresh:
//   %2 = permute f32[3,2] %1 axes=[1,0]
// A small constant shows its elements, as {1,2}, and a large one only its identity, as #9f3c.
std::string to_text(const Graph& graph);
// "[1,2]".
std::string to_text(const Ints& values);
// " starts=[0] steps=[2]", with a space before each field.
std::string to_text(const Attributes& attributes);

// Reads what `to_text` writes. A semicolon may stand for a line break.
// Nodes go through the builders, so operands broadcast, and a number may stand for an operand. Attribute names, and
// types that follow from the operands, may be left out. A constant given by its identity gets stand-in elements:
// floats between 0.25 and 1 in magnitude that are drawn from the identity, or else zeros.
Graph parse_ir(std::string_view text);

}  // namespace hasten::ir
