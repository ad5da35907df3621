#pragma once

#include <string>
#include <vector>

#include "hasten/hasten.hpp"

namespace hasten::test {

struct Port {
  std::string name;
  // Each is a number, or else a name.
  std::vector<std::string> shape;
  DataType type = DataType::F32;
};

struct Step {
  std::string op_type;
  std::vector<std::string> inputs;
  std::string output;
};

// An ONNX model of opset 17. It has one weight, "three", which is f32[1] and holds 3.
Model make_model(const std::vector<Port>& inputs, const std::vector<Step>& steps, const std::vector<Port>& outputs);

// Takes a and b, and gives sum and difference. All are f32[batch,2].
Model sum_and_difference();

using Floats = std::vector<float>;
// A host tensor f32[n,2].
Tensor pairs(const Floats& values);
Floats floats_of(const Tensor& tensor);

// Why this machine cannot test the back end, or "".
std::string why_skip(const std::string& backend);

}  // namespace hasten::test
