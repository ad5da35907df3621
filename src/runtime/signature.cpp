#include "runtime/signature.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "base/fail.h"

namespace hasten {
namespace {

std::string describe(const Tensor& tensor) { return describe(tensor.type(), tensor.shape()); }

void check_holdable(std::string_view role, const TensorInfo& info) {
  if (info.foreign_type.empty()) return;
  fail(ErrorCode::UnsupportedState, R"({} "{}" has the type {}; hasten passes only tensors of numbers and bools)", role,
       info.name, info.foreign_type);
}

void check_count(std::string_view role, std::span<const TensorInfo> infos, std::size_t given) {
  if (given == infos.size()) return;
  refuse("the model has {} {}{} ({}), but the call gives {}", infos.size(), role, infos.size() == 1 ? "" : "s",
         list_names(infos), given);
}

// What inputs and outputs have in common.
void check_tensor(std::string_view role, const TensorInfo& info, const Tensor& tensor, Device device) {
  if (!tensor.valid()) refuse(R"({} "{}" is a tensor with no memory; expected {})", role, info.name, describe(info));
  if (tensor.device() != device && tensor.device() != Device::cpu()) {
    refuse(R"({} "{}" is on {}, but the engine is on {})", role, info.name, name_of(tensor.device()), name_of(device));
  }
  if (info.type && tensor.type() != *info.type) {
    refuse(R"({} "{}" is {}; expected {}. Convert it to {}: nothing is cast silently)", role, info.name,
           describe(tensor), describe(info), name_of(*info.type));
  }
}

void check_shape(const TensorInfo& info, const Tensor& input) {
  if (!info.shape) return;
  const std::vector<Dimension>& expected = *info.shape;
  if (input.shape().size() != expected.size()) {
    refuse(R"(input "{}" is {}, of rank {}; expected {}, of rank {})", info.name, describe(input), input.shape().size(),
           describe(info), expected.size());
  }
  for (std::size_t axis = 0; axis < expected.size(); ++axis) {
    if (expected[axis].size && input.shape()[axis] != *expected[axis].size) {
      refuse(R"(input "{}" is {}; expected {}, where dimension {} is {})", info.name, describe(input), describe(info),
             axis, *expected[axis].size);
    }
  }
}

}  // namespace

std::string list_names(std::span<const TensorInfo> infos) {
  std::string names;
  for (const TensorInfo& info : infos) names += fmt::format(R"({}"{}")", names.empty() ? "" : ", ", info.name);
  return names.empty() ? "none" : names;
}

bool overlap(const Tensor& first, const Tensor& second) {
  const auto a = reinterpret_cast<std::uintptr_t>(first.data());
  const auto b = reinterpret_cast<std::uintptr_t>(second.data());
  return std::max(a, b) < std::min(a + first.bytes(), b + second.bytes());
}

Signature::Signature(Model model, Device device) : model_(std::move(model)), device_(device) {
  for (const TensorInfo& output : model_.outputs()) check_holdable("output", output);
  std::map<std::string_view, Place> first_places;
  for (std::size_t input = 0; input < model_.inputs().size(); ++input) {
    const TensorInfo& info = model_.inputs()[input];
    check_holdable("input", info);
    for (std::size_t axis = 0; info.shape && axis < info.shape->size(); ++axis) {
      const Dimension& dimension = (*info.shape)[axis];
      if (dimension.size || dimension.name.empty()) continue;
      const auto [first, is_new] = first_places.try_emplace(dimension.name, Place{input, axis});
      if (!is_new) ties_.push_back({first->second, {input, axis}});
    }
  }
}

void Signature::check_inputs(std::span<const Tensor> inputs) const {
  const std::vector<TensorInfo>& infos = model_.inputs();
  check_count("input", infos, inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    check_tensor("input", infos[index], inputs[index], device_);
    check_shape(infos[index], inputs[index]);
  }
  const auto size_at = [&](Place place) { return inputs[place.input].shape()[place.axis]; };
  for (const auto& [first, second] : ties_) {
    if (size_at(first) == size_at(second)) continue;
    refuse(R"(dimension "{}" must have one size, but it is {} in input "{}" ({}) and {} in input "{}" ({}))",
           (*infos[first.input].shape)[first.axis].name, size_at(first), infos[first.input].name,
           describe(inputs[first.input]), size_at(second), infos[second.input].name, describe(inputs[second.input]));
  }
}

void Signature::check_outputs(std::span<const Tensor> outputs, std::span<const Tensor> inputs) const {
  const std::vector<TensorInfo>& infos = model_.outputs();
  check_count("output", infos, outputs.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    check_tensor("output", infos[index], outputs[index], device_);
    const auto check_apart = [&](std::string_view role, std::span<const Tensor> others, const auto& other_infos) {
      for (std::size_t other = 0; other < others.size(); ++other) {
        if (!overlap(outputs[index], others[other])) continue;
        refuse(R"(output "{}" overlaps {} "{}"; give each output memory of its own)", infos[index].name, role,
               other_infos[other].name);
      }
    };
    check_apart("input", inputs, model_.inputs());
    check_apart("output", outputs.first(index), infos);
  }
}

std::vector<Tensor> Signature::in_order(const NamedTensors& inputs) const {
  std::vector<Tensor> ordered;
  std::vector<TensorInfo> missing;
  for (const TensorInfo& info : model_.inputs()) {
    const auto found = inputs.find(info.name);
    if (found != inputs.end()) {
      ordered.push_back(found->second);
    } else {
      missing.push_back(info);
    }
  }
  if (missing.empty() && ordered.size() == inputs.size()) return ordered;

  std::vector<TensorInfo> unknown;
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(model_.inputs(), name, &TensorInfo::name) == 0) unknown.push_back({.name = name});
  }
  refuse("{}{}the model's inputs are {}", unknown.empty() ? "" : fmt::format("unknown input {}; ", list_names(unknown)),
         missing.empty() ? "" : fmt::format("missing input {}; ", list_names(missing)), list_names(model_.inputs()));
}

}  // namespace hasten
