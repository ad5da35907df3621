#pragma once

#include "ir/node.h"

namespace hasten::ir {

// The alternative that `op` takes, with nothing filled in.
Attributes blank_attributes(Op op);

// Calls `visit(name, field)` on each field, so that hashing, printing and parsing share one list. A field is an
// integer, a double, a bool or Ints. Data has none, since each of the three treats it in a way of its own.
template <typename MaybeConstAttributes, typename Visit>
void for_each_field(MaybeConstAttributes& attributes, const Visit& visit) {
  if (auto* position = std::get_if<Position>(&attributes)) {
    visit("index", position->index);
  } else if (auto* axes = std::get_if<Axes>(&attributes)) {
    visit("axes", axes->axes);
  } else if (auto* stride = std::get_if<Stride>(&attributes)) {
    visit("starts", stride->starts);
    visit("steps", stride->steps);
  } else if (auto* padding = std::get_if<Padding>(&attributes)) {
    visit("before", padding->before);
    visit("after", padding->after);
  } else if (auto* window = std::get_if<Window>(&attributes)) {
    visit("sizes", window->sizes);
    visit("strides", window->strides);
    visit("dilations", window->dilations);
    visit("before", window->padding.before);
    visit("after", window->padding.after);
    visit("groups", window->groups);
  } else if (auto* norm = std::get_if<Norm>(&attributes)) {
    visit("epsilon", norm->epsilon);
    visit("centred", norm->centred);
  } else if (auto* scores = std::get_if<Scores>(&attributes)) {
    visit("scale", scores->scale);
    visit("zero_nan", scores->zero_nan);
  } else if (auto* order = std::get_if<Order>(&attributes)) {
    visit("descending", order->descending);
  } else if (auto* merge = std::get_if<Merge>(&attributes)) {
    visit("rule", merge->rule);
  } else if (auto* overlap = std::get_if<Overlap>(&attributes)) {
    visit("threshold", overlap->threshold);
    visit("most", overlap->most);
  }
}

}  // namespace hasten::ir
