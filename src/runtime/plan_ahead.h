#pragma once

#include <cstdint>

#include "runtime/built_engine.h"

namespace hasten {

enum class Planning : std::uint8_t {
  // Compiles and tunes for every shape that the options declare.
  Everything,
  // For an engine whose file has those results: brings the weights and the usual plan to the device.
  Usual,
};

// Refuses `plan_shapes` that do not fit the model, on every back end. The device must be current.
void plan_ahead(const BuiltEngine& engine, Planning planning);

}  // namespace hasten
