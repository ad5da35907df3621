#include "backends/onnxruntime/run_profile.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/fail.h"
#include "base/files.h"
#include "onnx/model.h"

namespace hasten::ort {
namespace {

// ONNX Runtime's rewrites name a new node after one of the old ones, or after its output, with a suffix.
class NodeFinder {
 public:
  explicit NodeFinder(const onnx::Graph& graph) {
    for (std::int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
      const onnx::Node& node = graph.nodes[index];
      for (const std::string& output : node.outputs) indices_.try_emplace(output, index);
      indices_[node.name.empty() ? fmt::format("{}_{}", node.op_type, index) : node.name] = index;
    }
  }

  std::vector<std::int32_t> origins_of(std::string name) const {
    if (constexpr std::string_view fused = "fused "; name.starts_with(fused)) name.erase(0, fused.size());
    while (!name.empty()) {
      if (const auto found = indices_.find(name); found != indices_.end()) return {found->second};
      const std::size_t suffix = name.find_last_of("_/");
      name.resize(suffix == std::string::npos ? 0 : suffix);
    }
    return {};
  }

 private:
  std::unordered_map<std::string, std::int32_t> indices_;
};

}  // namespace

RunProfile::RunProfile(const Library& library) : options_(nullptr, library.api.ReleaseRunOptions) {
  OrtRunOptions* options = nullptr;
  library.check(library.api.CreateRunOptions(&options));
  options_.reset(options);
  folder_ = make_scratch_folder();
  library.check(library.enable_profiling(options, (folder_ / "run").c_str()));
}

RunProfile::~RunProfile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::vector<TimedStep> RunProfile::steps(const onnx::Graph& graph) const {
  constexpr std::string_view suffix = "_kernel_time";
  const NodeFinder finder(graph);
  std::vector<TimedStep> steps;
  for (const auto& file : std::filesystem::directory_iterator(folder_)) {
    const auto events = nlohmann::json::parse(map_file(file).text());
    for (const nlohmann::json& event : events) {
      const std::string name = event.value("name", "");
      if (!name.ends_with(suffix)) continue;
      steps.push_back({{.milliseconds = event.at("dur").get<double>() / 1e3, .kernel = event.at("args").at("op_name")},
                       finder.origins_of(name.substr(0, name.size() - suffix.size()))});
    }
  }
  return steps;
}

}  // namespace hasten::ort
