#pragma once

#include <span>
#include <string>

#include "ir/node.h"

namespace hasten::cuda {

// The C++ for one element of an elementwise node. With `quick`, it may err as much as rounding to 16 bits does.
std::string operation_text(const ir::Node& node, std::span<const std::string> operands, bool quick);

// A float as a Cast to the integer `type` must see it: within the type's range, and 0 for NaN.
std::string saturated_text(const std::string& value, DataType type);

}  // namespace hasten::cuda
