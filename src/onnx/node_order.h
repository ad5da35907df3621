#pragma once

#include <cstdint>
#include <vector>

namespace hasten::onnx {

struct Graph;

// The indices of the graph's nodes, each after those whose outputs it or its own graphs read. Nodes that are in such an
// order already keep it. In a cycle, some node comes too early.
std::vector<std::int32_t> running_order(const Graph& graph);

}  // namespace hasten::onnx
