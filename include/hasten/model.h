#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hasten/reader.h"
#include "hasten/types.h"

namespace hasten {

// The sizes that an engine takes for a dynamic dimension. Tuning aims at `usual`.
struct SizeRange {
  std::int64_t min = 0;
  std::int64_t usual = 0;
  std::int64_t max = 0;
};

// Fixed if it has a size. Otherwise any size will do, but dimensions of inputs that share a name must agree.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;
  // Only an engine's inputs have one, where its options set a limit.
  std::optional<SizeRange> range;
};

// An input or an output, as the model declares it.
struct TensorInfo {
  std::string name;
  // Absent if the model states none, or one that DataType lacks.
  std::optional<DataType> type;
  // The model's type where DataType lacks it, such as "string". Otherwise empty.
  std::string foreign_type;
  // Absent if the rank is unknown.
  std::optional<std::vector<Dimension>> shape;
};

// "f32[batch,3,224,224]". An unknown size or type is "?", and an unknown rank is "[...]".
std::string describe(const TensorInfo& info);

struct ModelFacts {
  std::string format;
  std::string producer;
  // Versions of the operator sets, by domain.
  std::map<std::string, std::int64_t> opsets;
  // How many nodes there are of each operator, those in subgraphs included.
  std::map<std::string, std::size_t> operators;
  std::int64_t weight_count = 0;
  std::size_t weight_bytes = 0;
};

// A trained model. Its format is found from its content. It never changes, and copies share it.
// An engine file is a model too: building it loads the engine.
class Model {
 public:
  // Maps the file, which must not be overwritten in place while the model or an engine built from it lives.
  static Model load(const std::filesystem::path& path);
  // Copies the bytes. A model with external data needs the folder that holds it.
  static Model from_bytes(std::span<const std::byte> bytes, const std::filesystem::path& weights_folder = {});
  // The same, for all that the reader gives.
  static Model read(const std::shared_ptr<Reader>& reader, const std::filesystem::path& weights_folder = {});

  // In the model's order.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  ModelFacts facts() const;

 private:
  friend struct Internals;
  explicit Model(std::shared_ptr<const struct ModelState> state) : state_(std::move(state)) {}

  std::shared_ptr<const ModelState> state_;
};

}  // namespace hasten
