#include "terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/text.h"

namespace hasten::cli {
namespace {

// Counts the characters of UTF-8 text.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(printable(text), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text, bool keep_newlines) {
  std::string shown;
  for (const unsigned char byte : text) {
    if ((byte < 0x20 || byte == 0x7F) && !(keep_newlines && byte == '\n')) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += static_cast<char>(byte);
    }
  }
  return shown;
}

void print_result(std::string_view line) {
  std::puts(printable(line).c_str());
  flush_results();
}

void print_lines(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) print_result(line);
}

void flush_results() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void print_message(std::string_view text) { std::fprintf(stderr, "%s\n", printable(text, true).c_str()); }

void print_error(std::string_view text) { print_message(fmt::format("hasten: error: {}", text)); }

void print_table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - width_of(row[column]), ' ');
      const bool to_the_right = column < alignment.size() && alignment[column] == '>';
      line += (to_the_right ? padding + row[column] : row[column] + padding) + "  ";
    }
    print_result(line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string format_duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

}  // namespace hasten::cli
