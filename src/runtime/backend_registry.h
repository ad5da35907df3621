#pragma once

#include <span>
#include <string_view>

#include "hasten/options.h"
#include "runtime/backend.h"

namespace hasten {

struct BackendEntry {
  std::string_view name;
  Device::Kind runs_on;
  // Null for a back end in a module of its own.
  const Backend& (*built_in)() = nullptr;
};

// Fastest first.
std::span<const BackendEntry> backend_entries();
// `name` must be one that the options accept.
const BackendEntry& backend_entry(std::string_view name);

// Loads the back end's module if need be. Fails with FailedInitialization and the reason if this machine cannot use it.
const Backend& open_backend(const BackendEntry& entry, const Options& options);

}  // namespace hasten
