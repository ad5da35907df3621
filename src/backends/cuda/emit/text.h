#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Each new shape writes all of its kernels' text again, so the lines that repeat most are joined, with no format to
// parse.
namespace hasten::cuda {

inline void append_text(std::string& text, std::initializer_list<std::string_view> parts) {
  const std::size_t start = text.size();
  std::size_t size = start;
  for (const std::string_view part : parts) size += part.size();
  text.resize(size);
  char* end = text.data() + start;
  for (const std::string_view part : parts) end = std::copy_n(part.data(), part.size(), end);
}

inline std::string joined(std::initializer_list<std::string_view> parts) {
  std::string text;
  append_text(text, parts);
  return text;
}

// A number as one of the parts.
class Decimal {
 public:
  explicit Decimal(std::int64_t value) : digits_(value) {}
  operator std::string_view() const { return {digits_.data(), digits_.size()}; }  // NOLINT(google-explicit-constructor)

 private:
  fmt::format_int digits_;
};

}  // namespace hasten::cuda
