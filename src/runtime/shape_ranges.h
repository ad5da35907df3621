#pragma once

#include <cstddef>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "hasten/model.h"
#include "hasten/options.h"
#include "runtime/option_values.h"

namespace hasten {

// The inputs, with the ranges that `shape.NAME` and `max_batch` give. Dimensions with one name get one range.
// Fails with InvalidConfig if a key does not fit the model or the other keys.
std::vector<TensorInfo> with_ranges(std::vector<TensorInfo> inputs, const Options& options);

struct RangeShapes {
  // The usual shapes first, and then from the largest down. None if a dynamic dimension has no range.
  std::vector<ShapeSet> sets;
  // False if the ranges hold more than `most` sets, so that these are a sample.
  bool complete = true;
};
RangeShapes shapes_in_ranges(const std::vector<TensorInfo>& inputs, std::size_t most);

// The sets of input shapes that an engine has run. Thread-safe.
class ShapeRecord {
 public:
  void add(const ShapeSet& shapes);
  // As the `plan_shapes` option takes them.
  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::set<ShapeSet> seen_;
};

}  // namespace hasten
