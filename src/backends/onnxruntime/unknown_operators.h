#pragma once

#include <string>
#include <vector>

#include "backends/onnxruntime/library.h"
#include "onnx/model.h"

namespace hasten::ort {

// Whether a model was turned down for an operator that ONNX Runtime has never heard of.
bool blames_unknown_operator(const Failure& failure);

// All such operators of the model, sorted. ONNX Runtime names only the first, and lists none, so each is tried alone.
std::vector<std::string> unknown_operators(const Library& library, const onnx::Model& model);

}  // namespace hasten::ort
