#include "json.h"

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace hasten::cli {
namespace {

using nlohmann::ordered_json;

struct Convert {
  ordered_json operator()(const auto& scalar) const { return scalar; }

  ordered_json operator()(const Json::List& list) const {
    ordered_json result = ordered_json::array();
    for (const Json& item : list) result.push_back(std::visit(*this, item.value));
    return result;
  }

  ordered_json operator()(const Json::Object& object) const {
    ordered_json result = ordered_json::object();
    for (const auto& [key, item] : object) result[key] = std::visit(*this, item.value);
    return result;
  }
};

}  // namespace

std::string to_text(const Json& json) {
  constexpr bool only_ascii = true;
  return std::visit(Convert(), json.value).dump(-1, ' ', only_ascii, ordered_json::error_handler_t::replace);
}

void print_json(const Json& json) { print_result(to_text(json)); }

}  // namespace hasten::cli
