#include "backends/cuda/run/constant_store.h"

#include <algorithm>

#include "base/parallel.h"
#include "eval/evaluate.h"
#include "gpu/driver.h"

namespace hasten::cuda {

std::vector<std::shared_ptr<void>> ConstantStore::load(const ir::Graph& graph, std::span<const ir::NodeId> nodes,
                                                       void* stream) {
  // Below this much work, starting a thread costs more than it saves.
  constexpr std::int64_t elements_per_thread = 1 << 18;
  const std::scoped_lock lock(mutex_);
  std::erase_if(resident_, [](const auto& entry) { return entry.second.expired(); });
  std::vector<std::shared_ptr<void>> memory;
  std::vector<std::size_t> missing;
  std::int64_t elements = 0;
  for (const ir::NodeId id : nodes) {
    const auto found = resident_.find(graph[id].fingerprint);
    if (memory.emplace_back(found != resident_.end() ? found->second.lock() : nullptr)) continue;
    missing.push_back(memory.size() - 1);
    elements += element_count(graph[id].shape);
  }
  if (missing.empty()) return memory;

  auto* const queue = static_cast<CUstream>(stream);
  const auto threads = std::clamp<std::int64_t>(elements / elements_per_thread, 1, services_.threads());
  parallel_for(missing.size(), static_cast<int>(threads), [&](std::size_t index) {
    const Array value = eval::evaluate(graph, nodes.subspan(missing[index], 1), {})[0];
    const gpu::DeviceScope scope(services_.device());
    const std::shared_ptr<void>& block = memory[missing[index]] = services_.allocate(value.bytes());
    gpu::check(gpu::driver().cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(block.get()),
                                           reinterpret_cast<CUdeviceptr>(value.data.get()), value.bytes(), queue),
               "upload weights");
    gpu::check(gpu::driver().cuStreamSynchronize(queue), "upload weights");
  });
  for (const std::size_t index : missing) resident_[graph[nodes[index]].fingerprint] = memory[index];
  return memory;
}

}  // namespace hasten::cuda
