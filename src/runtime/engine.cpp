#include "hasten/engine.h"

#include <mutex>
#include <ostream>
#include <utility>

#include "base/fail.h"
#include "runtime/built_engine.h"

namespace hasten {

// Grows to the number of threads that have run at once.
class Engine::ContextPool {
 public:
  template <typename Inputs>
  Results run(const Engine& engine, const Inputs& inputs) {
    Context context = take(engine);
    try {
      Results results = context.run(inputs);
      give_back(std::move(context));
      return results;
    } catch (const Error&) {
      give_back(std::move(context));
      throw;
    }
  }

 private:
  Context take(const Engine& engine) {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      Context context = std::move(idle_.back());
      idle_.pop_back();
      return context;
    }
    return engine.context();
  }

  void give_back(Context context) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(context));
  }

  std::mutex mutex_;
  std::vector<Context> idle_;
};

Engine::Engine(std::shared_ptr<const BuiltEngine> built)
    : built_(std::move(built)), pool_(std::make_shared<ContextPool>()) {}

Engine Engine::build(const Model& model, const Options& options, const std::shared_ptr<ProgressMonitor>& monitor) {
  return Engine(build_engine(model, options, std::nullopt, monitor.get()));
}

Engine Engine::build(const Model& model, const Options& options, const Resources& resources,
                     const std::shared_ptr<ProgressMonitor>& monitor) {
  return Engine(build_engine(model, options, resources, monitor.get()));
}

Context Engine::context() const { return Context(built_); }

Results Engine::run(std::span<const Tensor> inputs) const { return pool_->run(*this, inputs); }

Results Engine::run(const NamedTensors& inputs) const { return pool_->run(*this, inputs); }

const std::vector<TensorInfo>& Engine::inputs() const { return built_->model.inputs(); }

const std::vector<TensorInfo>& Engine::outputs() const { return built_->model.outputs(); }

const TensorInfo& Engine::info(std::string_view name) const {
  for (const auto* infos : {&inputs(), &outputs()}) {
    for (const TensorInfo& candidate : *infos) {
      if (candidate.name == name) return candidate;
    }
  }
  refuse(R"(there is no tensor "{}"; the inputs are {}, and the outputs are {})", name, list_names(inputs()),
         list_names(outputs()));
}

Device Engine::device() const { return built_->resources.device(); }

const std::string& Engine::backend() const { return built_->backend; }

const Options& Engine::options() const { return built_->options; }

const Resources& Engine::resources() const { return built_->resources; }

std::string Engine::summary() const { return built_->summary("Engine"); }

std::ostream& operator<<(std::ostream& out, const Engine& engine) { return out << engine.summary(); }

}  // namespace hasten
