#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace hasten::test {

// A few layers that exercise one kernel family, or one fusion, at awkward sizes.
struct Layers {
  std::string name;
  std::function<ir::Graph()> build;
  // How many groups it must fuse into in fp16.
  std::size_t groups;
};

inline std::ostream& operator<<(std::ostream& stream, const Layers& layers) { return stream << layers.name; }

const std::vector<Layers>& all_layers();

}  // namespace hasten::test
