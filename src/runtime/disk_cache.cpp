#include "runtime/disk_cache.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files.h"
#include "base/hash.h"

namespace hasten {
namespace {

namespace fs = std::filesystem;

// An entry is this checksum, then the value. It covers the key, so an entry under another name does not pass.
constexpr std::size_t checksum_size = 32;
std::string checksum(std::string_view key, std::string_view value) {
  return combine(hash_of(key), hash_of(value)).hex();
}

// The XDG specification says to ignore a relative path.
std::optional<fs::path> folder_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && fs::path(value).is_absolute() ? std::optional<fs::path>(value) : std::nullopt;
}

}  // namespace

std::optional<fs::path> cache_folder(const Options& options) {
  const std::string choice = options.get("cache");
  if (choice == "off") return std::nullopt;
  if (choice != "auto") return fs::absolute(choice);
  if (const auto caches = folder_in_variable("XDG_CACHE_HOME")) return *caches / "hasten";
  if (const auto home = folder_in_variable("HOME")) return *home / ".cache" / "hasten";
  return std::nullopt;
}

// Entries have a folder of their own, so eviction never meets the user's files.
DiskCache::DiskCache(const std::optional<fs::path>& folder, Log log, std::uintmax_t limit)
    : entries_(folder ? *folder / "hasten-entries-1" : fs::path()),
      log_(std::move(log)),
      limit_(limit),
      bytes_since_eviction_(limit) {}

std::optional<std::string> DiskCache::read(std::string_view key) {
  if (!usable()) return std::nullopt;
  const fs::path path = path_of(key);
  MappedFile file;
  try {
    file = map_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string_view entry = file.text();
  if (entry.size() < checksum_size || !entry.starts_with(checksum(key, entry.substr(checksum_size)))) {
    const std::string text = fmt::format(R"(the cache entry "{}" is damaged)", path.string());
    std::error_code ignored;
    fs::remove(path, ignored);
    if (log_.is_fatal(Severity::Info, ErrorCode::InvalidState, text))
      throw RecordedError(ErrorCode::InvalidState, text);
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(entry.substr(checksum_size));
}

void DiskCache::write(std::string_view key, std::string_view value) {
  if (!usable()) return;
  try {
    write_file_atomically(path_of(key), {checksum(key, value), value});
  } catch (const Error& error) {
    warn(error.what());
    return;
  }
  // Listing the folder is slow, so it happens once for each sixteenth of the limit that is written.
  bytes_since_eviction_ += checksum_size + value.size();
  if (bytes_since_eviction_ > limit_ / 16) {
    bytes_since_eviction_ = 0;
    evict();
  }
}

bool DiskCache::usable() {
  if (entries_.empty()) return false;
  // The entries hold code that will run, so nobody else may be able to plant one.
  std::call_once(opened_, [this] { trusted_ = make_private_folder(entries_); });
  if (!trusted_) warn(fmt::format(R"(the folder "{}" cannot be made, or others can write to it)", entries_.string()));
  return trusted_;
}

fs::path DiskCache::path_of(std::string_view key) const { return entries_ / hash_of(key).hex(); }

void DiskCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  // Another process may be removing the same files, so an error only means that there is less to do.
  std::error_code error;
  std::vector<Entry> entries;
  for (fs::directory_iterator file(entries_, error); file != fs::directory_iterator(); file.increment(error)) {
    const std::uintmax_t bytes = file->file_size(error);
    if (!error) entries.push_back({file->last_write_time(error), bytes, file->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_ - limit_ / 16) fs::remove(entry.path, error);
  }
}

void DiskCache::warn(std::string_view reason) {
  if (warned_.exchange(true)) return;
  log_.write(Severity::Warning,
             fmt::format("results will not be cached: {}. Set cache to another folder, or to off", reason));
}

}  // namespace hasten
