#pragma once

#include <cstddef>
#include <random>
#include <string>

#include "hasten/tensor.h"

// Host tensors, whatever their type.
namespace hasten::cli {

std::size_t count_of(const Tensor& tensor);
double element_at(const Tensor& tensor, std::size_t index);
// Exact for integers of any size.
std::string format_element(const Tensor& tensor, std::size_t index);

// Floats are normal, with a deviation of 0.5. Integers and bools are ones, which suit token ids and masks.
Tensor seeded_tensor(DataType type, const Shape& shape, std::mt19937& random);

// A tensor with every bit flipped, so that no element that is left unwritten can pass for right.
Tensor poison_for(const Tensor& tensor);

}  // namespace hasten::cli
