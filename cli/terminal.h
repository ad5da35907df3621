#pragma once

#include <string>
#include <string_view>
#include <vector>

// All that the program prints. Names come from model files, so control characters are shown as escapes, and never sent.
namespace hasten::cli {

std::string printable(std::string_view text, bool keep_newlines = false);

// One line on standard output. Fails if it cannot be written.
void print_result(std::string_view line);
void print_lines(std::string_view text);
void flush_results();

// These go to standard error, and may span lines.
void print_message(std::string_view text);
void print_error(std::string_view text);

using Row = std::vector<std::string>;
// Prints aligned columns on standard output. `alignment` has "<" or ">" for each column, and "<" is the default.
void print_table(const std::vector<Row>& rows, std::string_view alignment = "");

// "812 us", "3.45 ms" or "1.20 s".
std::string format_duration(double seconds);

}  // namespace hasten::cli
