#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hasten {

// The pieces of `text` between separators. There is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

// The value of `text`, if it is nothing but decimal digits and fits.
std::optional<int> parse_count(std::string_view text);

// The fewest characters to insert, remove or replace to turn one text into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace hasten
