#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

namespace hasten {

// Read-only bytes that stay valid while any copy of `owner` lives.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// Maps a regular file. An empty one gives no bytes. Fails with InvalidArgument, the path and the reason.
MappedFile map_file(const std::filesystem::path& path);

// Writes `parts` one after another, aside, and then renames: readers see the old file or the whole new one.
// Fails with Unspecified, the path and the reason, and leaves nothing behind.
void write_file_atomically(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

// Makes the folder, if it is missing, so that only this user can enter it. Says whether it is safe to trust what it
// holds: it belongs to this user or to root, and not everyone can write to it.
bool make_private_folder(const std::filesystem::path& folder);

}  // namespace hasten
