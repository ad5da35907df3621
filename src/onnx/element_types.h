#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hasten/types.h"

namespace hasten::onnx {

// The type that a TensorProto.DataType stands for, if DataType has it.
std::optional<DataType> data_type_of(std::int64_t code);
// The standard's name for it, such as "float8e5m2".
std::string element_type_name(std::int64_t code);
// How many bits an element takes in a model file.
int bits_of(DataType type);

}  // namespace hasten::onnx
