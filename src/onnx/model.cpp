#include "onnx/model.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/fail.h"
#include "base/memory.h"
#include "onnx/graph_reader.h"

namespace hasten::onnx {
namespace {

struct Lookalike {
  std::size_t offset;
  std::string_view magic;
  std::string_view what;
};

// What people pass by mistake. No serialised model starts with any of these.
constexpr auto lookalikes = std::to_array<Lookalike>({
    {0, "version https://git-lfs", "a Git LFS pointer. Fetch the real file with `git lfs pull`"},
    {0, "<", "an HTML or XML page, perhaps from a failed download"},
    {0, "{", "JSON text"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch checkpoint. Unpack it, or export the model to ONNX"},
    {0, "\x1f\x8b", "a gzip archive. Unpack it first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model. Export the model to ONNX"},
    {0, "GGUF", "a GGUF file"},
    {4, "TFL3", "a TensorFlow Lite model. Convert it to ONNX"},
    {8, "{\"", "a safetensors file, which holds weights but no graph. Export the model to ONNX"},
});

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

[[noreturn]] void refuse_as_model(std::string_view text) {
  if (text.empty()) refuse("not an ONNX model: it is empty");
  for (const auto& [offset, magic, what] : lookalikes) {
    if (text.substr(std::min(offset, text.size())).starts_with(magic)) refuse("not an ONNX model: it is {}", what);
  }
  // Writers put the IR version first.
  if (text.starts_with(static_cast<char>(varint(1)))) refuse("not a whole ONNX model: it is damaged or cut short");
  refuse("not an ONNX model");
}

// Says whether the message had all that a model must have.
bool read_fields(Message message, Model& model, std::map<std::string, MappedFile> files) {
  std::optional<Message> graph;
  std::vector<Message> functions;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): model.ir_version = message.get_int64(); break;
      case delimited(2): model.producer = message.get_string(); break;
      case delimited(7): graph = message.get_message(); break;
      case delimited(8): read_opset(message.get_message(), model.opsets); break;
      case delimited(25): functions.push_back(message.get_message()); break;
      default: message.skip();
    }
  }
  if (!graph || model.ir_version <= 0 || model.opsets.empty()) return false;

  TensorReader tensors(model.owner, model.folder, std::move(files));
  model.graph = read_graph(*graph, tensors);
  for (const Message& function : functions) model.functions.push_back(read_function(function, tensors));
  for (const auto& [name, file] : tensors.external_files()) {
    model.external_files.emplace(name, file.bytes);
    model.external_owners.push_back(file.owner);
  }
  return true;
}

}  // namespace

const Function* Model::function_for(const Node& node) const {
  const auto found = std::ranges::find_if(functions, [&](const Function& function) {
    return function.body.name == node.op_type && function.domain == node.domain && function.overload == node.overload;
  });
  return found == functions.end() ? nullptr : &*found;
}

Model read_model(std::span<const std::byte> bytes, std::shared_ptr<const void> owner, std::filesystem::path folder,
                 std::map<std::string, MappedFile> files) {
  const std::string_view text = as_text(bytes);
  Model model{.bytes = bytes, .owner = std::move(owner), .folder = std::move(folder)};
  try {
    if (!read_fields(Message(text.data(), text.size()), model, std::move(files))) refuse_as_model(text);
  } catch (const protozero::exception&) {
    refuse_as_model(text);
  }
  if (model.graph.outputs.empty()) refuse("the model has no outputs");
  return model;
}

Array read_tensor(std::span<const std::byte> bytes) {
  StoredTensor tensor;
  try {
    const std::string_view text = as_text(bytes);
    tensor = TensorReader(nullptr, {}).read(Message(text.data(), text.size()));
  } catch (const protozero::exception&) {
    refuse("not an ONNX tensor, or one that is damaged or cut short");
  }
  if (!tensor.foreign_type.empty())
    refuse("tensor \"{}\" has the unsupported type {}", tensor.name, tensor.foreign_type);

  const Array array = tensor.elements();
  const auto copy = std::static_pointer_cast<std::byte>(allocate_host(array.bytes()));
  std::copy_n(array.data.get(), array.bytes(), copy.get());
  return {array.type, array.shape, copy};
}

}  // namespace hasten::onnx
