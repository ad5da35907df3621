#pragma once

#include <string>
#include <string_view>

#include "hasten/tensor.h"

namespace hasten {

bool is_npy(std::string_view file);

// Reads format 1.0, 2.0 or 3.0, in either byte order and either axis order, into memory of its own.
Tensor read_npy(std::string_view file);

// All that stands before the elements in the file for such a tensor.
std::string npy_header(DataType type, const Shape& shape);

}  // namespace hasten
