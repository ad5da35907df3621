#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "backends/cuda/run/workshop.h"

namespace hasten::cuda {

// What tuning has found, in memory and in the disk cache. It is kept apart for each kind of GPU, set of options and
// version of the kernels.
class ChoiceBook {
 public:
  explicit ChoiceBook(const Workshop& workshop);

  std::optional<std::string> find(const std::string& key);
  void remember(const std::string& key, const std::string& choice);

 private:
  Services& services_;
  std::string prefix_;
  std::unordered_map<std::string, std::string> known_;
};

}  // namespace hasten::cuda
