#include "case_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "elements.h"
#include "hasten/error.h"
#include "hasten/tensor_file.h"
#include "progress_bar.h"

namespace hasten::cli {
namespace {

namespace fs = std::filesystem;
using Status = CaseResult::Status;

std::vector<std::string> data_sets_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("test_data_set_")) names.push_back(name);
  }
  if (names.empty()) throw Error(ErrorCode::InvalidArgument, "the folder holds no test_data_set_N");
  // By number, so that 10 follows 9.
  std::ranges::sort(names, {}, [](const std::string& name) { return std::tuple(name.size(), name); });
  return names;
}

std::vector<Tensor> load_tensors(const fs::path& data_set, std::string_view role, std::size_t count) {
  const auto path_of = [&](std::size_t index) { return data_set / fmt::format("{}_{}.pb", role, index); };
  if (fs::exists(path_of(count))) {
    throw Error(ErrorCode::InvalidArgument,
                fmt::format(R"(the model has no {} for "{}")", role, path_of(count).string()));
  }
  std::vector<Tensor> tensors;
  while (tensors.size() < count) tensors.push_back(load_tensor(path_of(tensors.size())));
  return tensors;
}

// The outputs land in poisoned buffers on the device, so one that is never written cannot pass by luck.
std::vector<Tensor> outputs_for(Session& session, std::span<const Tensor> inputs, std::span<const Tensor> expected) {
  const Resources& resources = session.engine.resources();
  std::vector<Tensor> outputs;
  for (const Tensor& tensor : expected) outputs.push_back(resources.to_device(poison_for(tensor)));
  try {
    session.context.enqueue(inputs, outputs);
    session.context.wait();
  } catch (const Error& error) {
    // Buffers of the expected types and shapes may not fit what the model gives. That is for the comparison to say.
    if (error.code() != ErrorCode::InvalidArgument) throw;
    const Results results = session.context.run(inputs);
    const auto alike = [](const Tensor& a, const Tensor& b) { return a.type() == b.type() && a.shape() == b.shape(); };
    if (std::ranges::equal(results, expected, alike)) throw;
    return {results.begin(), results.end()};
  }
  // One whose size depends on the data may have come out smaller than its buffer.
  for (std::size_t index = 0; index < outputs.size(); ++index)
    outputs[index] = resources.to_host(session.context.output(index));
  return outputs;
}

Comparison run_data_set(Session& session, const fs::path& data_set, const Tolerance& tolerance) {
  const std::vector<TensorInfo>& infos = session.engine.outputs();
  const std::vector<Tensor> inputs = load_tensors(data_set, "input", session.engine.inputs().size());
  const std::vector<Tensor> expected = load_tensors(data_set, "output", infos.size());
  const std::vector<Tensor> actual = outputs_for(session, inputs, expected);

  Comparison worst;
  for (std::size_t index = 0; index < infos.size(); ++index) {
    const Comparison one = compare(actual[index], expected[index], tolerance);
    worst.max_error = std::max(worst.max_error, one.max_error);
    worst.relative_l2 = std::max(worst.relative_l2, one.relative_l2);
    if (worst.fault.empty() && !one.fault.empty())
      worst.fault = fmt::format(R"(output "{}" {})", infos[index].name, one.fault);
  }
  return worst;
}

// A wrong answer stays a failure, whatever happens after it.
void note_fault(CaseResult& result, Status status, const std::string& reason) {
  if (result.status != Status::Pass) return;
  result.status = status;
  result.reason = reason;
}

}  // namespace

CaseResult run_case(const fs::path& folder, const Options& options, const Tolerance& tolerance) {
  CaseResult result;
  std::string place;
  try {
    Session session(Model::load(folder / "model.onnx"), options);
    result.backend = session.engine.backend();
    result.device = name_of(session.engine.device());
    for (const std::string& name : data_sets_in(folder)) {
      place = name + ": ";
      const Comparison worst = run_data_set(session, folder / name, tolerance);
      result.data_sets.push_back({name, worst});
      if (!worst.fault.empty()) note_fault(result, Status::Fail, place + worst.fault);
    }
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    if (result.backend.empty() && (code == ErrorCode::InvalidConfig || code == ErrorCode::FailedInitialization)) throw;
    const bool refused = code == ErrorCode::InvalidArgument || code == ErrorCode::UnsupportedState;
    note_fault(result, refused ? Status::Refused : Status::Fail, place + error.what());
  } catch (const std::exception& error) {
    note_fault(result, Status::Fail, place + error.what());
  }
  return result;
}

}  // namespace hasten::cli
