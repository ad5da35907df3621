#include "jit/plan_cache.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnx/coverage.h"
#include "onnx/model.h"
#include "onnx/trace.h"
#include "passes/passes.h"

namespace hasten::jit {

std::optional<std::string> why_not_traceable(const onnx::Model& model) { return onnx::find_unsupported(model); }

struct PlanCache::State {
  struct Entry {
    std::shared_ptr<Plan> plan;
    std::uint64_t last_use;
  };

  struct Key {
    Hash hash;
    // The inputs whose values are part of the hash, by position.
    std::unordered_map<std::size_t, Array> values;
  };

  Key key_of(const Call& call) const {
    Key key;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      key.hash = combine(key.hash, hash_of(std::as_bytes(std::span(call.inputs[i].shape()))));
      if (!decides_shape.at(i)) continue;
      const Array& value = key.values[i] = read_input(call.inputs[i], call);
      key.hash = combine(combine(key.hash, Hash{i}), hash_of({value.data.get(), value.bytes()}));
    }
    return key;
  }

  // Gives the plan, or else null and the duty to call `release`.
  std::shared_ptr<Plan> find_or_claim(Hash key) {
    std::unique_lock lock(mutex);
    released.wait(lock, [&] { return !claimed.contains(key); });
    if (const auto found = entries.find(key); found != entries.end()) {
      found->second.last_use = ++clock;
      return found->second.plan;
    }
    claimed.insert(key);
    return nullptr;
  }

  void release(Hash key, const std::shared_ptr<Plan>& plan) {
    std::shared_ptr<Plan> evicted;  // Outlives the lock, because dropping a plan may wait for a device.
    const std::lock_guard lock(mutex);
    claimed.erase(key);
    released.notify_all();
    if (!plan) return;
    entries.emplace(key, Entry{plan, ++clock});
    if (entries.size() <= capacity) return;
    const auto oldest = std::ranges::min_element(entries, {}, [](const auto& entry) { return entry.second.last_use; });
    evicted = std::move(oldest->second.plan);
    entries.erase(oldest);
  }

  // Gives nothing if the trace needed a value that the key lacks. Later keys hold that value.
  std::optional<ir::Graph> trace(const Key& key, const Call& call) {
    std::vector<Shape> shapes;
    for (const Tensor& input : call.inputs) shapes.push_back(input.shape());
    bool key_suffices = true;
    ir::Graph graph = tracer.trace(shapes, [&](std::size_t position) {
      if (key.values.contains(position)) return key.values.at(position);
      key_suffices = false;
      decides_shape[position] = true;
      return read_input(call.inputs[position], call);
    });
    return key_suffices ? std::optional(std::move(graph)) : std::nullopt;
  }

  const onnx::Tracer tracer;
  const MakePlan make_plan;
  const ReadInput read_input;
  const std::size_t capacity;
  // For each input, whether any trace has read its value.
  std::vector<std::atomic<bool>> decides_shape;

  // Guards the rest, and is never held while a plan is made.
  std::mutex mutex;
  std::condition_variable released;
  std::unordered_map<Hash, Entry> entries;
  std::unordered_set<Hash> claimed;
  std::uint64_t clock = 0;
};

PlanCache::PlanCache(std::shared_ptr<const onnx::Model> model, MakePlan make_plan, ReadInput read_input,
                     std::size_t capacity) {
  const std::size_t input_count = model->graph.inputs.size();
  state_ = std::make_unique<State>(onnx::Tracer(std::move(model)), std::move(make_plan), std::move(read_input),
                                   capacity, std::vector<std::atomic<bool>>(input_count));
}

PlanCache::~PlanCache() = default;

std::shared_ptr<Plan> PlanCache::plan_for(const Call& call) {
  for (;;) {
    const State::Key key = state_->key_of(call);
    std::shared_ptr<Plan> plan = state_->find_or_claim(key.hash);
    if (plan) return plan;
    bool key_suffices = false;
    try {
      if (std::optional<ir::Graph> graph = state_->trace(key, call)) {
        key_suffices = true;
        plan = state_->make_plan(passes::optimize(*std::move(graph)), call);
      }
    } catch (...) {
      state_->release(key.hash, nullptr);
      throw;
    }
    state_->release(key.hash, plan);
    if (key_suffices) return plan;
  }
}

}  // namespace hasten::jit
