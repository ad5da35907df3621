#include "hasten/model.h"

#include <fmt/ranges.h>

#include <cstring>

#include "base/fail.h"
#include "base/files.h"
#include "base/memory.h"
#include "onnx/model.h"
#include "runtime/internals.h"

namespace hasten {
namespace {

std::vector<TensorInfo> infos_of(const std::vector<onnx::ValueInfo>& values) {
  std::vector<TensorInfo> infos;
  for (const onnx::ValueInfo& value : values) {
    TensorInfo& info = infos.emplace_back(TensorInfo{value.name, value.type, value.foreign_type});
    if (!value.shape) continue;
    info.shape.emplace();
    for (const auto& [size, name] : *value.shape) {
      // Exporters also spell an unknown size as -1, or as the name "?".
      info.shape->push_back({size >= 0 ? size : std::nullopt, name == "?" ? "" : name});
    }
  }
  return infos;
}

std::shared_ptr<const ModelState> read_state(const MappedFile& file, const std::filesystem::path& folder) {
  auto source = std::make_shared<const onnx::Model>(onnx::read_model(file.bytes, file.owner, folder));
  return std::make_shared<ModelState>(
      ModelState{source, infos_of(source->graph.inputs), infos_of(source->graph.outputs)});
}

void add_facts(const onnx::Graph& graph, ModelFacts& facts) {
  for (const onnx::StoredTensor& weight : graph.initializers) {
    if (!weight.foreign_type.empty()) continue;
    facts.weight_count += element_count(weight.array.shape);
    facts.weight_bytes += weight.array.bytes();
  }
  for (const onnx::Node& node : graph.nodes) {
    ++facts.operators[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
    for (const onnx::Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value))
        add_facts(**body, facts);
    }
  }
}

}  // namespace

std::string describe(const TensorInfo& info) {
  if (!info.foreign_type.empty() && !info.shape) return info.foreign_type;
  const std::string_view foreign = info.foreign_type.empty() ? "?" : std::string_view(info.foreign_type);
  const std::string_view type = info.type ? name_of(*info.type) : foreign;
  if (!info.shape) return fmt::format("{}[...]", type);
  std::vector<std::string> sizes;
  for (const auto& [size, name] : *info.shape)
    sizes.push_back(size ? std::to_string(*size) : name.empty() ? "?" : name);
  return fmt::format("{}[{}]", type, fmt::join(sizes, ","));
}

Model Model::load(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  try {
    return Model(read_state(file, std::filesystem::absolute(path).parent_path()));
  } catch (const Error& error) {
    fail(error.code(), R"(cannot load "{}": {})", path.string(), error.what());
  }
}

Model Model::from_bytes(std::span<const std::byte> bytes, const std::filesystem::path& weights_folder) {
  const std::shared_ptr<void> copy = allocate_host(bytes.size());
  if (!bytes.empty()) std::memcpy(copy.get(), bytes.data(), bytes.size());
  return Model(read_state({{static_cast<const std::byte*>(copy.get()), bytes.size()}, copy},
                          weights_folder.empty() ? weights_folder : std::filesystem::absolute(weights_folder)));
}

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return state_->outputs; }

ModelFacts Model::facts() const {
  const onnx::Model& source = *state_->source;
  ModelFacts facts{.format = "onnx", .producer = source.producer};
  for (const auto& [domain, version] : source.opsets) facts.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  add_facts(source.graph, facts);
  return facts;
}

}  // namespace hasten
