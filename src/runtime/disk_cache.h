#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "hasten/options.h"
#include "runtime/log.h"

namespace hasten {

// The folder that the `cache` option names. There is none for "off", or for "auto" if the user has no home.
std::optional<std::filesystem::path> cache_folder(const Options& options);

// Values by key, one checksummed file each, shared between threads and processes. When it outgrows its limit, the
// entries that were used longest ago go. Trouble with the folder fails nothing: it is logged once.
class DiskCache {
 public:
  static constexpr std::uintmax_t default_limit = std::uintmax_t{1} << 30;

  // Touches no file before the first read or write. With no folder it keeps nothing.
  DiskCache(const std::optional<std::filesystem::path>& folder, Log log, std::uintmax_t limit = default_limit);

  std::optional<std::string> read(std::string_view key);
  void write(std::string_view key, std::string_view value);

 private:
  bool usable();
  std::filesystem::path path_of(std::string_view key) const;
  void evict() const;
  void warn(std::string_view reason);

  std::filesystem::path entries_;
  Log log_;
  std::uintmax_t limit_;
  std::once_flag opened_;
  bool trusted_ = false;
  std::atomic<bool> warned_ = false;
  // Starts full, so that the first write checks what earlier processes left.
  std::atomic<std::uintmax_t> bytes_since_eviction_;
};

}  // namespace hasten
