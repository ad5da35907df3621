#pragma once

#include <span>
#include <string>

#include "ir/node.h"

namespace hasten::cuda {

// The C++ for one element of an elementwise node. With `quick`, it may err as much as rounding to 16 bits does.
std::string operation_text(const ir::Node& node, std::span<const std::string> operands, bool quick);

}  // namespace hasten::cuda
