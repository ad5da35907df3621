#pragma once

#include "backends/cuda/plan/step.h"
#include "gpu/driver.h"

namespace hasten::cuda {

CUtensorMap encode_tensor_map(const TensorMapSpec& spec, void* address);

}  // namespace hasten::cuda
