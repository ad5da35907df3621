#pragma once

#include "onnx/model.h"
#include "onnx/tensor_reader.h"
#include "onnx/wire.h"

namespace hasten::onnx {

// Reads a GraphProto that lies inside `depth` others.
Graph read_graph(Message message, TensorReader& tensors, int depth = 0);
Function read_function(Message message, TensorReader& tensors);
// Adds an OperatorSetIdProto.
void read_opset(Message message, Opsets& opsets);

}  // namespace hasten::onnx
