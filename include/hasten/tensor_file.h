#pragma once

#include <filesystem>

#include "hasten/tensor.h"

namespace hasten {

// Reads a NumPy `.npy` file or a serialised ONNX tensor (`.pb`) into a host tensor. The content tells which it is.
Tensor load_tensor(const std::filesystem::path& path);

// Writes a host tensor as a `.npy` file. NumPy has no bf16, so that is stored as two-byte records, as ml_dtypes does.
// A coded type is stored as u8.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace hasten
