#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace hasten::cli {

// A JSON value. It spares the commands the compile time of the library that prints it.
struct Json {
  using List = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool flag) : value(flag) {}
  Json(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  Json(double number) : value(number) {}
  Json(std::string text) : value(std::move(text)) {}
  Json(const char* text) : value(std::string(text)) {}
  Json(List list) : value(std::move(list)) {}
  Json(Object object) : value(std::move(object)) {}

  std::variant<std::nullptr_t, bool, std::int64_t, double, std::string, List, Object> value;
};

// One line of ASCII. A number that is not finite becomes null.
std::string to_text(const Json& json);
// Prints it on standard output.
void print_json(const Json& json);

}  // namespace hasten::cli
