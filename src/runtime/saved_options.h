#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hasten/options.h"
#include "hasten/types.h"

// Which options travel with an engine file.
namespace hasten {

// All but those of one machine or one load. No path is saved or read back, so a file cannot name a library to open.
std::map<std::string, std::string> options_to_save(const Options& options);

struct LoadOptions {
  Options options;
  // The saved settings that this release or the device cannot take, as "key=value".
  std::vector<std::string> dropped;
};
// The saved options under the given ones. `device` is that of the caller's Resources, if any.
LoadOptions options_for_load(const std::map<std::string, std::string>& saved, const Options& given,
                             std::optional<Device> device);

// The settings that compiled results depend on, as "key=value".
std::vector<std::string> settings_that_compile(const Options& options);

}  // namespace hasten
