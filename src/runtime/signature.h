#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "hasten/context.h"
#include "hasten/model.h"

namespace hasten {

// The names, each in quotes, with commas between them. "none" if there are none.
std::string list_names(std::span<const TensorInfo> infos);

bool overlap(const Tensor& first, const Tensor& second);

// Checks a call's tensors against what the model declares. A check that passes allocates nothing.
class Signature {
 public:
  // Fails if the model has an input or an output that a Tensor cannot hold.
  Signature(Model model, Device device);

  void check_inputs(std::span<const Tensor> inputs) const;
  // For outputs that the caller owns. Their shapes are checked when the back end knows them.
  void check_outputs(std::span<const Tensor> outputs, std::span<const Tensor> inputs) const;
  // The inputs in the model's order. Lists every missing and unknown name at once.
  std::vector<Tensor> in_order(const NamedTensors& inputs) const;

 private:
  struct Place {
    std::size_t input;
    std::size_t axis;
  };
  // Two dimensions that have one name.
  struct Tie {
    Place first;
    Place second;
  };

  Model model_;
  Device device_;
  std::vector<Tie> ties_;
};

}  // namespace hasten
