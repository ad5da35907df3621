#include "runtime/backend_registry.h"

#include <algorithm>
#include <array>

#include "backends/reference/reference.h"
#include "base/fail.h"
#include "base/shared_library.h"
#include "hasten/engine.h"

namespace hasten {
namespace {

constexpr auto entries = std::to_array<BackendEntry>({
    {"cuda", Device::Kind::Cuda},
    {"onnxruntime", Device::Kind::Cpu},
    {"reference", Device::Kind::Cpu, reference_backend},
});

const Backend& load_module(std::string_view name) {
  const std::string path = library_folder() / fmt::format("libhasten_{}.so", name);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    fail(ErrorCode::FailedInitialization, "its module is not installed ({} is missing)", path);
  }
  const auto entry_point = SharedLibrary::open(std::span(&path, 1)).symbol<decltype(&hasten_backend)>("hasten_backend");
  const Backend* backend = entry_point(backend_interface_version);
  if (backend == nullptr) fail(ErrorCode::FailedInitialization, "{} belongs to another release of hasten", path);
  return *backend;
}

}  // namespace

std::span<const BackendEntry> backend_entries() { return entries; }

const BackendEntry& backend_entry(std::string_view name) {
  return *std::ranges::find(entries, name, &BackendEntry::name);
}

const Backend& open_backend(const BackendEntry& entry, const Options& options) {
  const Backend& backend = entry.built_in != nullptr ? entry.built_in() : load_module(entry.name);
  if (const auto reason = backend.why_unavailable_with(options)) throw Error(ErrorCode::FailedInitialization, *reason);
  return backend;
}

std::vector<BackendStatus> list_backends(const Options& options) {
  std::vector<BackendStatus> statuses;
  for (const BackendEntry& entry : entries) {
    BackendStatus& status = statuses.emplace_back(BackendStatus{.name = std::string(entry.name)});
    try {
      open_backend(entry, options);
      status.available = true;
    } catch (const Error& error) {
      status.reason = error.what();
    }
  }
  return statuses;
}

}  // namespace hasten
