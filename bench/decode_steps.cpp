// Steps a decoder through growing lengths, twice, with its tensors on the device, and prints the times as JSON.
//
// The model takes a token, a mask, a position and then the past. It gives logits and then the present, which is the
// next step's past. FOLDER holds the first step's inputs as input_N.npy, and gets each pass's last outputs.
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <hasten/hasten.hpp>
#include <numeric>
#include <stdexcept>

namespace {

using hasten::Tensor;
using Clock = std::chrono::steady_clock;
using Tensors = std::vector<Tensor>;

constexpr std::size_t leading_inputs = 3;

struct Call {
  std::filesystem::path model;
  std::filesystem::path folder;
  std::int64_t steps = 0;
  hasten::Options options;
};

Call parse(const std::vector<std::string_view>& words) {
  constexpr const char* usage = "usage: decode_steps MODEL FOLDER STEPS [KEY=VALUE]...";
  if (words.size() < 3) throw std::runtime_error(usage);
  Call call{words[0], words[1]};
  if (std::from_chars(words[2].begin(), words[2].end(), call.steps).ptr != words[2].end() || call.steps < 1)
    throw std::runtime_error(usage);
  for (const std::string_view setting : std::span(words).subspan(3)) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string_view::npos) throw std::runtime_error(usage);
    call.options.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return call;
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Each step's token and position are one more than the last's, so that no step waits for a choice of token.
Tensors leading_at(std::int64_t step, const Tensors& first, const hasten::Resources& resources) {
  const auto advanced = [&](const Tensor& from) {
    const Tensor to = Tensor::empty(from.type(), from.shape());
    std::ranges::transform(from.elements<std::int64_t>(), to.elements<std::int64_t>().begin(),
                           [&](std::int64_t value) { return value + step; });
    return resources.to_device(to);
  };
  const Tensor mask = Tensor::empty(hasten::DataType::I64, {first[1].shape().at(0), first[1].shape().at(1) + step});
  std::ranges::fill(mask.elements<std::int64_t>(), 1);
  return {advanced(first[0]), resources.to_device(mask), advanced(first[2])};
}

// Leaves the last step's outputs in `tensors`, which holds the first step's past after one place for the logits.
std::vector<double> time_pass(hasten::Context& context, const std::vector<Tensors>& leading, Tensors& tensors) {
  std::vector<double> milliseconds;
  for (Tensors inputs : leading) {
    const auto start = Clock::now();
    inputs.insert(inputs.end(), tensors.begin() + 1, tensors.end());
    const hasten::Results results = context.run(inputs);
    tensors.assign(results.begin(), results.end());
    milliseconds.push_back(milliseconds_since(start));
  }
  return milliseconds;
}

std::string json_of(std::vector<double> milliseconds) {
  std::ranges::sort(milliseconds);
  const std::size_t count = milliseconds.size();
  return fmt::format(R"({{"total_ms": {}, "median_ms": {}, "max_ms": {}}})",
                     std::reduce(milliseconds.begin(), milliseconds.end()),
                     std::midpoint(milliseconds[(count - 1) / 2], milliseconds[count / 2]), milliseconds.back());
}

void run(const Call& call) {
  const hasten::Engine engine = hasten::Engine::build(hasten::Model::load(call.model), call.options);
  if (engine.inputs().size() + 1 != engine.outputs().size() + leading_inputs || engine.outputs().empty())
    throw std::runtime_error("the model must give logits, and a present tensor for each input after its first three");
  const hasten::Resources& resources = engine.resources();
  hasten::Context context = engine.context();

  Tensors first;
  for (std::size_t index = 0; index < engine.inputs().size(); ++index)
    first.push_back(hasten::load_tensor(call.folder / fmt::format("input_{}.npy", index)));
  std::vector<Tensors> leading;
  leading.reserve(static_cast<std::size_t>(call.steps));
  for (std::int64_t step = 0; step < call.steps; ++step) leading.push_back(leading_at(step, first, resources));

  std::vector<std::string> passes;
  for (const char* pass : {"first", "again"}) {
    Tensors tensors(1);
    for (const Tensor& past : std::span(first).subspan(leading_inputs)) tensors.push_back(resources.to_device(past));
    passes.push_back(fmt::format(R"("{}": {})", pass, json_of(time_pass(context, leading, tensors))));
    for (std::size_t index = 0; index < tensors.size(); ++index)
      hasten::save_npy(call.folder / fmt::format("{}_{}.npy", pass, index), resources.to_host(tensors[index]));
  }
  fmt::print("{{{}}}\n", fmt::join(passes, ", "));
}

}  // namespace

int main(int argc, char** argv) try {
  run(parse({argv + 1, argv + argc}));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "decode_steps: error: %s\n", error.what());
  return 1;
}
