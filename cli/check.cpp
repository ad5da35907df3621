#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "case_folder.h"
#include "commands.h"
#include "json.h"
#include "terminal.h"

namespace hasten::cli {
namespace {

// In the order of CaseResult::Status.
constexpr std::array status_names{"pass", "fail", "refused"};

const char* status_of(const CaseResult& result) { return status_names.at(static_cast<std::size_t>(result.status)); }

Json json_of(const std::string& folder, const CaseResult& result) {
  Json::List data_sets;
  for (const auto& [name, worst] : result.data_sets) {
    data_sets.emplace_back(Json::Object{{"name", name},
                                        {"passed", worst.fault.empty()},
                                        {"max_error", worst.max_error},
                                        {"relative_l2", worst.relative_l2},
                                        {"reason", worst.fault}});
  }
  return Json::Object{{"folder", folder},          {"status", status_of(result)}, {"reason", result.reason},
                      {"backend", result.backend}, {"device", result.device},     {"data_sets", data_sets}};
}

std::string line_of(const std::string& folder, std::size_t width, const CaseResult& result,
                    const Tolerance& tolerance) {
  std::string line = fmt::format("{:7}  {:{}}", status_of(result), folder, width);
  if (!result.backend.empty()) line += fmt::format("  {} on {}", result.backend, result.device);
  if (!result.data_sets.empty()) line += tolerance.relative_l2 ? "  relative L2" : "  max error";
  for (const auto& [name, worst] : result.data_sets) {
    line += fmt::format(" {:.1e}", tolerance.relative_l2 ? worst.relative_l2 : worst.max_error);
  }
  if (!result.reason.empty()) line += "  " + result.reason;
  std::ranges::replace(line, '\n', ';');
  return line;
}

}  // namespace

ExitStatus check_command(const Arguments& arguments) {
  std::size_t width = 0;
  for (const auto& folder : arguments.case_folders) width = std::max(width, folder.string().size());

  Json::List list;
  std::array<std::size_t, status_names.size()> counts{};
  for (const auto& folder : arguments.case_folders) {
    const CaseResult result = run_case(folder, arguments.options, arguments.tolerance);
    ++counts.at(static_cast<std::size_t>(result.status));
    if (arguments.json) {
      list.push_back(json_of(folder, result));
    } else {
      print_result(line_of(folder, width, result, arguments.tolerance));
    }
  }
  if (arguments.json) print_json(list);

  const auto [passed, failed, refused] = counts;
  if (arguments.case_folders.size() > 1)
    print_message(fmt::format("{} passed, {} failed, {} refused", passed, failed, refused));
  return failed + refused == 0 ? ExitStatus::Success : ExitStatus::Failure;
}

}  // namespace hasten::cli
