#include "runtime/candidates.h"

#include <algorithm>
#include <string>

#include "base/fail.h"
#include "gpu/driver.h"
#include "hasten/resources.h"
#include "runtime/option_values.h"

namespace hasten {
namespace {

struct NamedBackend {
  std::string name;
  // The setting that names it, as in "backend=cuda" or "cuda.graphs=false".
  std::string setting;
};

std::optional<NamedBackend> named_backend(const Options& options) {
  std::optional<NamedBackend> named;
  for (const auto& [key, value] : options.values()) {
    const std::optional<std::string_view> name = backend_named_by(key, value);
    if (!name) continue;
    const NamedBackend next{std::string(*name), fmt::format("{}={}", key, value)};
    if (named && named->name != next.name) {
      fail(ErrorCode::InvalidConfig, "{} asks for the {} back end, but {} asks for {}; drop one of the two",
           named->setting, named->name, next.setting, next.name);
    }
    if (!named) named = next;
  }
  return named;
}

std::optional<Device> named_device(const Options& options, std::optional<Device> given) {
  const std::optional<Device> named = parse_device(options.get("device"));
  if (named && given && named != given) {
    fail(ErrorCode::InvalidConfig, "device={} differs from the device of the resources, {}; drop the option",
         name_of(*named), name_of(*given));
  }
  return given ? given : named;
}

void check_present(Device device) {
  if (device.kind == Device::Kind::Cpu) return;
  try {
    gpu::primary_context(device.index);
  } catch (const Error& error) {
    fail(ErrorCode::FailedInitialization, "cannot use {}: {}. Set device to cpu to run without a GPU", name_of(device),
         error.what());
  }
}

}  // namespace

std::vector<Candidate> candidates_for(const Options& options, std::optional<Device> given) {
  const std::optional<Device> device = named_device(options, given);
  if (const std::optional<NamedBackend> named = named_backend(options)) {
    const BackendEntry& entry = backend_entry(named->name);
    if (device && device->kind != entry.runs_on) {
      fail(ErrorCode::InvalidConfig,
           "{} asks for the {} back end, which runs on {}, but the device is {}; change one of the two", named->setting,
           entry.name, entry.runs_on == Device::Kind::Cpu ? "the CPU" : "a GPU", name_of(*device));
    }
    const Candidate only{&entry, device.value_or(Device{entry.runs_on})};
    check_present(only.device);
    return {only};
  }

  if (device) check_present(*device);
  std::vector<Candidate> candidates;
  for (const BackendEntry& entry : backend_entries()) {
    if (device ? device->kind == entry.runs_on : entry.runs_on == Device::Kind::Cpu || gpu_count() > 0) {
      candidates.push_back({&entry, device.value_or(Device{entry.runs_on})});
    }
  }
  return candidates;
}

}  // namespace hasten
