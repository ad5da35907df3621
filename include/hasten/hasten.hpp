#pragma once

// The whole C++ API.

#include "hasten/context.h"
#include "hasten/engine.h"
#include "hasten/error.h"
#include "hasten/logger.h"
#include "hasten/model.h"
#include "hasten/options.h"
#include "hasten/progress.h"
#include "hasten/resources.h"
#include "hasten/stream.h"
#include "hasten/tensor.h"
#include "hasten/tensor_file.h"
#include "hasten/types.h"
