#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hasten {

// Read-only bytes that stay valid while any copy of `owner` lives.
struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// Takes over the text, or copies the bytes.
MappedFile in_memory(std::string text);
MappedFile in_memory(std::span<const std::byte> bytes);

// Maps a regular file. An empty one gives no bytes. Fails with InvalidArgument, the path and the reason.
MappedFile map_file(const std::filesystem::path& path);

// Writes `parts` one after another, aside, and then renames: readers see the old file or the whole new one.
// Fails with Unspecified, the path and the reason, and leaves nothing behind.
void write_file_atomically(const std::filesystem::path& path, const std::vector<std::string_view>& parts);
// For a process that is about to end: removes the files that are being written aside, and holds back any new one.
void abandon_writes();

// A new folder among the system's temporary files, which only this user can enter. The caller removes it.
std::filesystem::path make_scratch_folder();

// Makes the folder, if it is missing, so that only this user can enter it. Says whether it is safe to trust what it
// holds: it belongs to this user or to root, and not everyone can write to it.
bool make_private_folder(const std::filesystem::path& folder);

}  // namespace hasten
