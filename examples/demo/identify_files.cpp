// Names the type of each file from its content alone, with Google's Magika model.
//   identify_files MAGIKA_PACKAGE_FOLDER FILE...

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "hasten/engine.h"

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// The model sees `side` bytes from each end of a file, less the blanks at the ends of a block, with padding between.
constexpr std::size_t side = 1024;
constexpr std::size_t block = 4096;
constexpr std::int32_t padding = 256;
constexpr const char* blanks = " \t\n\v\f\r";
// The model was not trained on anything shorter.
constexpr std::size_t least_bytes = 8;

std::ifstream open_file(const fs::path& path) {
  if (!fs::is_regular_file(path)) throw std::runtime_error(fmt::format("{} is not a file", path.string()));
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(fmt::format("{} cannot be read", path.string()));
  return file;
}

// Empty if the file holds too little to judge.
std::vector<std::int32_t> read_features(const fs::path& path) {
  std::ifstream file = open_file(path);
  const std::size_t size = fs::file_size(path);
  std::string head(std::min(size, block), ' ');
  std::string tail = head;
  file.read(head.data(), std::ssize(head));
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  head.erase(0, head.find_first_not_of(blanks));
  tail.erase(tail.find_last_not_of(blanks) + 1);
  if (head.size() < least_bytes) return {};

  std::vector<std::int32_t> features(2 * side, padding);
  const auto token = [](unsigned char byte) { return std::int32_t{byte}; };
  std::transform(head.begin(), head.begin() + std::min(side, head.size()), features.begin(), token);
  std::transform(tail.rbegin(), tail.rbegin() + std::min(side, tail.size()), features.rbegin(), token);
  return features;
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void identify(const fs::path& package, std::span<char* const> paths) {
  const fs::path folder = package / "models/standard_v3_3";
  const auto labels = nlohmann::json::parse(open_file(folder / "config.min.json")).at("target_labels_space");
  const auto types = nlohmann::json::parse(open_file(package / "config/content_types_kb.min.json"));

  const auto build_start = Clock::now();
  const hasten::Engine engine = hasten::Engine::build(hasten::Model::load(folder / "model.onnx"));
  hasten::Context context = engine.context();
  const auto run = [&](std::vector<std::int32_t> features) {
    return context.run({hasten::Tensor::borrow(hasten::DataType::I32, {1, 2 * side}, features.data())});
  };
  // On a GPU, the first run with each shape compiles and tunes its kernels.
  run(std::vector(2 * side, padding));
  fmt::print("Magika names a file's type from its content. Built in {:.0f} ms on the {} back end ({}).\n\n",
             milliseconds_since(build_start), engine.backend(), name_of(engine.device()));

  fmt::print("{:>5}  {:>8}  {:<34}  {}\n", "score", "time", "type", "file");
  for (const char* path : paths) {
    const auto features = read_features(path);
    if (features.empty()) {
      fmt::print("{:>5}  {:>8}  {:<34}  {}\n", "", "", "(too short to tell)", path);
      continue;
    }
    const auto start = Clock::now();
    const hasten::Results results = run(features);
    const double milliseconds = milliseconds_since(start);
    const std::span scores(static_cast<const float*>(results[0].data()), labels.size());
    const auto best = std::ranges::max_element(scores);
    const std::string label = labels.at(best - scores.begin());
    const auto& description = types.at(label).at("description");
    fmt::print("{:>5.2f}  {:>5.2f} ms  {:<34}  {}\n", *best, milliseconds,
               description.is_string() ? description.get<std::string>() : label, path);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr, "usage: identify_files MAGIKA_PACKAGE_FOLDER FILE...\n");
    return 2;
  }
  try {
    identify(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
