#pragma once

#include <optional>
#include <string>

namespace hasten::onnx {

struct Model;

// Names every operator, attribute and type in the model that the tracer lacks, or nothing if there is none.
std::optional<std::string> find_unsupported(const Model& model);

}  // namespace hasten::onnx
