#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/files.h"
#include "onnx/model.h"
#include "onnx/wire.h"

namespace hasten::onnx {

// Reads the TensorProtos of one model, and maps each file of external data once.
class TensorReader {
 public:
  // `owner` keeps the messages' bytes alive. With no `folder`, external data that `files` lacks is refused.
  TensorReader(std::shared_ptr<const void> owner, std::filesystem::path folder,
               std::map<std::string, MappedFile> files = {})
      : owner_(std::move(owner)), folder_(std::move(folder)), files_(std::move(files)) {}

  StoredTensor read(Message message);

  const std::map<std::string, MappedFile>& external_files() const { return files_; }

 private:
  struct Fields;

  MappedFile elements_of(const Fields& fields);
  MappedFile external_elements(const Fields& fields);

  std::shared_ptr<const void> owner_;
  std::filesystem::path folder_;
  std::map<std::string, MappedFile> files_;
};

}  // namespace hasten::onnx
