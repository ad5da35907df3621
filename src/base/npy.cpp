#include "base/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/text.h"

namespace hasten {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
// In the order of DataType.
constexpr std::array<std::string_view, 13> type_codes{"f4", "f2", "V2", "f8", "i1", "i2", "i4",
                                                      "i8", "u1", "u2", "u4", "u8", "b1"};

std::string_view take(std::string_view& rest, std::size_t count) {
  if (rest.size() < count) refuse("the .npy header is cut short");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

// The header is a Python dict. Gives its text from the start of one key's value.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse("the .npy header has no {}", key);
  return trimmed(header.substr(colon + 1));
}

Shape parse_shape(std::string_view text) {
  const std::size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) refuse("the shape in the .npy header is not a tuple");
  std::vector<std::string_view> pieces = split(text.substr(1, end - 1), ',');
  if (trimmed(pieces.back()).empty()) pieces.pop_back();
  Shape shape;
  for (std::string_view piece : pieces) {
    piece = trimmed(piece);
    // Python 2 wrote its long integers so.
    if (piece.ends_with('L')) piece.remove_suffix(1);
    const auto [stop, error] = std::from_chars(piece.begin(), piece.end(), shape.emplace_back());
    if (error != std::errc() || stop != piece.end()) refuse("the shape in the .npy header is not made of integers");
  }
  return shape;
}

// `descr` is a byte order and then a type code, such as "<f4".
DataType parse_type(std::string_view descr) {
  const auto found =
      descr.find_first_of("<>|=") == 0 ? std::ranges::find(type_codes, descr.substr(1)) : type_codes.end();
  if (found == type_codes.end()) refuse("the NumPy type '{}' is not a real number or a bool that hasten has", descr);
  return static_cast<DataType>(found - type_codes.begin());
}

// In Fortran order the first axis varies fastest.
void copy_from_fortran_order(std::string_view elements, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const std::size_t width = size_of(tensor.type());
  for (std::size_t position = 0; position * width < elements.size(); ++position) {
    std::size_t target = 0;
    std::size_t rest = position;
    for (const std::size_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(static_cast<char*>(tensor.data()) + target * width, &elements[position * width], width);
  }
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(magic); }

Tensor read_npy(std::string_view file) {
  const int version = static_cast<unsigned char>(take(file, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) refuse("the .npy format version is {}; expected 1, 2 or 3", version);
  const std::string_view length_bytes = take(file, version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string_view header = take(file, length);

  const std::string_view quoted = value_of(header, "descr");
  if (quoted.find_first_of("'\"") != 0) refuse("the .npy file holds records; expected numbers or bools");
  const std::string_view descr = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const DataType type = parse_type(descr);
  const Shape shape = parse_shape(value_of(header, "shape"));
  if (file.size() != bytes_of(type, shape)) {
    refuse("the .npy file holds {} bytes of data, but {} needs {}", file.size(), describe(type, shape),
           bytes_of(type, shape));
  }

  Tensor tensor = Tensor::empty(type, shape);
  const std::span bytes(static_cast<char*>(tensor.data()), tensor.bytes());
  if (value_of(header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(file, tensor);
  } else {
    std::ranges::copy(file, bytes.begin());
  }
  if (descr.starts_with('>')) {
    for (std::size_t at = 0; at < bytes.size(); at += size_of(type))
      std::ranges::reverse(bytes.subspan(at, size_of(type)));
  }
  if (type == DataType::Bool) std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, char{1});
  return tensor;
}

std::string npy_header(DataType type, const Shape& shape) {
  std::string sizes;
  for (const std::int64_t size : shape) sizes += fmt::format("{},", size);
  std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}", size_of(type) == 1 ? '|' : '<',
                  type_codes.at(static_cast<std::size_t>(is_coded(type) ? DataType::U8 : type)), sizes);
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr std::size_t preamble_size = 10;
  dict.append(63 - (preamble_size + dict.size()) % 64, ' ').push_back('\n');
  if (dict.size() > 0xFFFF) refuse("a tensor of rank {} does not fit a .npy file", shape.size());
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() & 0xFF),
                                       static_cast<char>(dict.size() >> 8)};
  return std::string(magic) + version_and_length + dict;
}

}  // namespace hasten
