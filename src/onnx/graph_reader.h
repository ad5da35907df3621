#pragma once

#include "onnx/model.h"
#include "onnx/tensor_reader.h"
#include "onnx/wire.h"

namespace hasten::onnx {

// Reads a GraphProto that lies inside `depth` others.
Graph read_graph(Message message, TensorReader& tensors, int depth = 0);

// The standard spells the default domain in two ways. Gives "" for both.
inline std::string read_domain(Message& message) {
  std::string domain = message.get_string();
  return domain == "ai.onnx" ? "" : domain;
}

}  // namespace hasten::onnx
