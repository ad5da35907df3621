// Runs a model whose inputs and outputs are f32, on ones: first from the host, then with its tensors on the device.
#include <algorithm>
#include <hasten/hasten.hpp>
#include <iostream>
#include <vector>

namespace {

hasten::Tensor ones_for(const hasten::TensorInfo& info) {
  hasten::Shape shape;
  for (const hasten::Dimension& dimension : info.shape.value()) shape.push_back(dimension.size.value_or(1));
  hasten::Tensor tensor = hasten::Tensor::empty(hasten::DataType::F32, shape);
  std::ranges::fill(tensor.elements<float>(), 1.0F);
  return tensor;
}

void show(const char* call, const hasten::Tensor& output) {
  std::cout << call << " gave " << describe(output.type(), output.shape()) << ", which starts with "
            << output.elements<float>().front() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const hasten::Model model = hasten::Model::load(argc > 1 ? argv[1] : "model.onnx");
  const hasten::Engine engine = hasten::Engine::build(model, {{"precision", "fp32"}});
  std::cout << engine << '\n';

  std::vector<hasten::Tensor> inputs;
  for (const hasten::TensorInfo& info : engine.inputs()) inputs.push_back(ones_for(info));
  const hasten::Results results = engine.run(inputs);
  show("run", results[0]);

  const hasten::Resources& resources = engine.resources();
  for (hasten::Tensor& input : inputs) input = resources.to_device(input);
  std::vector<hasten::Tensor> outputs;
  for (const hasten::Tensor& result : results) outputs.push_back(resources.allocate(result.type(), result.shape()));
  hasten::Context context = engine.context();
  context.enqueue(inputs, outputs);
  context.wait();
  show("enqueue", resources.to_host(outputs[0]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
