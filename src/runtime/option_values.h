#pragma once

#include <optional>
#include <string_view>

#include "hasten/types.h"

namespace hasten {

// The device that "cpu", "cuda" or "cuda:N" names. Any other text, "auto" too, names none.
std::optional<Device> parse_device(std::string_view text);

}  // namespace hasten
