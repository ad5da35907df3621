#pragma once

#include "runtime/backend.h"

namespace hasten {

// Runs the traced graph on the host evaluator. It is plain rather than fast, and needs no other library.
const Backend& reference_backend();

}  // namespace hasten
