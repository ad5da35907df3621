#include "runtime/built_engine.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/fail.h"
#include "base/parallel.h"
#include "runtime/candidates.h"
#include "runtime/disk_cache.h"
#include "runtime/internals.h"
#include "runtime/log.h"
#include "runtime/progress_scope.h"

namespace hasten {
namespace {

Log log_of(const Resources& resources, const Options& options) { return {Internals::of(resources).logger, options}; }

class EngineServices final : public Services {
 public:
  EngineServices(const Resources& resources, const Options& options)
      : resources_(resources),
        threads_(std::stoi(options.get("threads"))),
        log_(log_of(resources, options)),
        cache_(cache_folder(options), log_) {
    if (threads_ == 0) threads_ = usable_cores();
  }

  Device device() const override { return resources_.device(); }
  int threads() const override { return threads_; }
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return Internals::of(resources_).memory->allocate(bytes);
  }
  std::optional<std::string> cache_read(std::string_view key) override { return cache_.read(key); }
  void cache_write(std::string_view key, std::string_view value) override { cache_.write(key, value); }
  void progress(std::string_view phase, std::size_t done, std::size_t total) override {
    ProgressScope::report(phase, done, total);
  }
  bool logs_verbose() const override { return log_.passes(Severity::Verbose); }
  void log_verbose(std::string_view text) override { log_.write(Severity::Verbose, text); }

 private:
  Resources resources_;
  int threads_;
  Log log_;
  DiskCache cache_;
};

void compile(const BackendEntry& entry, BuiltEngine& engine) {
  const gpu::DeviceScope scope(engine.resources.device());
  const Backend& backend = open_backend(entry, engine.options);
  const BuildRequest request{Internals::of(engine.model).source, engine.options, engine.services};
  if (const auto reason = backend.why_not(request)) throw Error(ErrorCode::UnsupportedState, *reason);
  engine.program = backend.compile(request);
}

}  // namespace

std::shared_ptr<Services> make_services(const Resources& resources, const Options& options) {
  return std::make_shared<EngineServices>(resources, options);
}

BuiltEngine::BuiltEngine(const Model& source, const Options& settings, const Resources& shared,
                         std::string_view backend_name)
    : model(source),
      options(settings),
      resources(shared),
      backend(backend_name),
      signature(source, shared.device()),
      services(make_services(shared, settings)) {}

BuiltEngine::~BuiltEngine() {
  const gpu::DeviceScope scope(resources.device());
  program.reset();
}

std::string BuiltEngine::summary(std::string_view kind) const {
  std::vector<std::array<std::string, 3>> rows;
  for (const TensorInfo& info : model.inputs()) rows.push_back({"input", info.name, describe(info)});
  for (const TensorInfo& info : model.outputs()) rows.push_back({"output", info.name, describe(info)});
  for (const auto& [key, value] : options.values()) {
    if (key != "device" && key != "backend" && key != "precision") rows.push_back({"option", key, value});
  }
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row[1].size());

  std::string text = fmt::format("{}(device={}, backend={}, precision={})", kind, name_of(resources.device()), backend,
                                 options.get("precision"));
  for (const auto& [role, name, value] : rows) text += fmt::format("\n  {:6}  {:{}}  {}", role, name, width, value);
  return text;
}

std::shared_ptr<const BuiltEngine> build_engine(const Model& model, const Options& options,
                                                const std::optional<Resources>& resources, ProgressMonitor* monitor) {
  ProgressScope progress(monitor, "build");
  std::vector<std::string> refusals;
  ErrorCode code = ErrorCode::UnsupportedState;
  for (const Candidate& candidate :
       candidates_for(options, resources ? std::optional(resources->device()) : std::nullopt)) {
    auto engine = std::make_shared<BuiltEngine>(model, options, resources ? *resources : Resources(candidate.device),
                                                candidate.backend->name);
    try {
      compile(*candidate.backend, *engine);
    } catch (const Error& error) {
      code = error.code();
      if (code != ErrorCode::UnsupportedState && code != ErrorCode::FailedInitialization) throw;
      refusals.push_back(fmt::format("the {} back end {}: {}", engine->backend,
                                     code == ErrorCode::UnsupportedState ? "cannot run this model" : "is not available",
                                     error.what()));
      continue;
    }
    // Passing over a faster back end deserves a warning.
    refusals.insert(refusals.begin(),
                    fmt::format("using the {} back end on {}", engine->backend, name_of(candidate.device)));
    log_of(engine->resources, options)
        .write(refusals.size() > 1 ? Severity::Warning : Severity::Info, fmt::to_string(fmt::join(refusals, "\n  ")));
    progress.complete();
    return engine;
  }
  if (refusals.size() > 1) refusals.insert(refusals.begin(), "no back end can run this model");
  fail(code, "{}", fmt::join(refusals, "\n  "));
}

}  // namespace hasten
