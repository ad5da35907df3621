#include "hasten/options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/option_values.h"

namespace hasten {
namespace {

const OptionSpec& spec_of(std::string_view key) {
  const auto table = Options::table();
  if (const auto found = std::ranges::find(table, key, &OptionSpec::name); found != table.end()) return *found;
  const auto nearest =
      std::ranges::min_element(table, {}, [&](const OptionSpec& spec) { return edit_distance(key, spec.name); });
  fail(ErrorCode::InvalidConfig, R"(there is no option "{}"; the nearest is "{}")", key, nearest->name);
}

// What the key takes, if `value` is not that.
std::optional<std::string> expected_in_place_of(std::string_view value, const OptionSpec& spec) {
  // Far above any machine's cores, and low enough that a slip of the finger cannot exhaust the system.
  constexpr int largest_count = 4096;
  switch (spec.type) {
    case OptionType::Choice: {
      const auto choices = split(spec.choices, ',');
      if (std::ranges::count(choices, value) == 0) return fmt::format("one of {}", fmt::join(choices, ", "));
      break;
    }
    case OptionType::Count:
      if (parse_count(value).value_or(largest_count + 1) > largest_count) {
        return fmt::format("a whole number from 0 to {}", largest_count);
      }
      break;
    case OptionType::Device:
      if (value != "auto" && !parse_device(value)) return "auto, cpu, cuda or cuda:N, where N is 0 or more";
      break;
    case OptionType::Path:
      if (value.empty() || value.find('\0') != std::string_view::npos) return "a path";
      break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Device> parse_device(std::string_view text) {
  constexpr std::string_view numbered = "cuda:";
  if (text == "cpu") return Device::cpu();
  if (text == "cuda") return Device::cuda();
  if (!text.starts_with(numbered)) return std::nullopt;
  const std::optional<int> index = parse_count(text.substr(numbered.size()));
  return index ? std::optional(Device::cuda(*index)) : std::nullopt;
}

Options::Options(std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
  for (const auto& [key, value] : values) set(key, value);
}

Options& Options::set(std::string_view key, std::string_view value) {
  if (const auto expected = expected_in_place_of(value, spec_of(key))) {
    fail(ErrorCode::InvalidConfig, R"(option {} cannot be "{}"; expected {})", key, value, *expected);
  }
  values_.insert_or_assign(std::string(key), std::string(value));
  return *this;
}

std::string Options::get(std::string_view key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : std::string(spec_of(key).default_value);
}

Options& Options::reset(std::string_view key) {
  values_.erase(std::string(spec_of(key).name));
  return *this;
}

}  // namespace hasten
