#pragma once

#include <memory>

#include "backends/onnxruntime/library.h"
#include "runtime/backend.h"

namespace hasten::ort {

// Runs a session of the request's model. Inputs are read in place, and outputs are handed over without a copy.
std::unique_ptr<Program> make_program(const Library& library, Owned<OrtSession> session, const BuildRequest& request);

}  // namespace hasten::ort
