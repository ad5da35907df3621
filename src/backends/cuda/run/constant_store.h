#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "ir/graph.h"
#include "runtime/backend.h"

namespace hasten::cuda {

// An engine's constants on the device, by their fingerprints. Plans own them, so weights are in memory once however
// many plans there are, and a constant that depends on one plan's sizes goes with that plan. Thread-safe.
class ConstantStore {
 public:
  explicit ConstantStore(Services& services) : services_(services) {}

  // Computes and uploads those that are not there, side by side, and waits for `stream`, which it uploads on.
  std::vector<std::shared_ptr<void>> load(const ir::Graph& graph, std::span<const ir::NodeId> nodes, void* stream);

 private:
  Services& services_;
  std::mutex mutex_;
  std::unordered_map<Hash, std::weak_ptr<void>> resident_;
};

}  // namespace hasten::cuda
