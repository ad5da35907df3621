#pragma once

#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hasten/context.h"
#include "hasten/model.h"
#include "hasten/options.h"
#include "hasten/progress.h"
#include "hasten/resources.h"

namespace hasten {

struct BackendStatus {
  std::string name;
  bool available = false;
  // Why it is not available. Otherwise empty.
  std::string reason;
};

// Every back end, in the order in which `auto` prefers them.
std::vector<BackendStatus> list_backends(const Options& options = {});

// A model built for a device. Copies share it, and any number of threads may use it at once.
class Engine {
 public:
  // A device, back end or option that is named is honoured, or the build fails with the reason.
  static Engine build(const Model& model, const Options& options = {},
                      const std::shared_ptr<ProgressMonitor>& monitor = nullptr);
  // The same, on the device of `resources`.
  static Engine build(const Model& model, const Options& options, const Resources& resources,
                      const std::shared_ptr<ProgressMonitor>& monitor = nullptr);

  Context context() const;

  // As Context::run, on a context from a pool.
  Results run(std::span<const Tensor> inputs) const;
  Results run(std::initializer_list<Tensor> inputs) const { return run(std::span(inputs)); }
  Results run(const NamedTensors& inputs) const;

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // The input, or else the output, of that name.
  const TensorInfo& info(std::string_view name) const;

  // What is in use, with `auto` resolved.
  Device device() const;
  const std::string& backend() const;
  const Options& options() const;
  const Resources& resources() const;

  // The choices above, the inputs and outputs, and the keys that were set. It holds no addresses.
  std::string summary() const;

 private:
  class ContextPool;
  explicit Engine(std::shared_ptr<const BuiltEngine> built);

  std::shared_ptr<const BuiltEngine> built_;
  std::shared_ptr<ContextPool> pool_;
};

std::ostream& operator<<(std::ostream& out, const Engine& engine);

}  // namespace hasten
