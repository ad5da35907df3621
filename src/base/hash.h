#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hasten {

// 128 bits of XXH3: wide enough to stand for the content itself.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
  std::string hex() const;
};

Hash hash_of(std::span<const std::byte> bytes);
inline Hash hash_of(std::string_view text) { return hash_of(std::as_bytes(std::span(text))); }
// Depends on the order of the two.
Hash combine(Hash first, Hash second);

}  // namespace hasten

template <>
struct std::hash<hasten::Hash> {
  std::size_t operator()(const hasten::Hash& value) const noexcept { return value.low; }
};
