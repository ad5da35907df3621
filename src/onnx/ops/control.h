#pragma once

#include "onnx/operators.h"

// The arithmetic of Loop and Scan. The script gives each of these its own inputs, and the node's attributes.
namespace hasten::onnx {

// (limit, condition, the number of the turn before), any of which may be left out. Gives whether there is another turn,
// and its number.
Values next_turn(const OnnxNode& node);
Value always_true(const OnnxNode& node);

// (scanned inputs...). Gives their length, and each with its turns in order along axis 0.
Values lay_out_scan(const OnnxNode& node);
// (the turn's number, laid out inputs...). Gives that turn's slices.
Values slice_scan(const OnnxNode& node);
// (stacked outputs...). Gives them in the axes and directions that the node asks for.
Values finish_scan(const OnnxNode& node);

}  // namespace hasten::onnx
