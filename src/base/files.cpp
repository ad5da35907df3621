#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <string>
#include <system_error>

#include "base/fail.h"

namespace hasten {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (valid()) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool valid() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

std::string last_reason() { return std::generic_category().message(errno); }

bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe that has no writer would hang.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) refuse("cannot read \"{}\": {}", path.string(), last_reason());
  if (S_ISDIR(status.st_mode)) refuse("cannot read \"{}\": it is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) refuse("cannot read \"{}\": it is not a regular file", path.string());

  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) refuse("cannot map \"{}\": {}", path.string(), last_reason());
  return {{static_cast<const std::byte*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

void write_file_atomically(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  const std::string aside = fmt::format("{}.{:08x}.partial", path.string(), std::random_device()());
  // The user's umask narrows the mode, as for any new file.
  const Descriptor file(open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  bool written = file.valid();
  for (const std::string_view part : parts) written = written && write_all(file, part);
  if (written && rename(aside.c_str(), path.c_str()) == 0) return;

  const std::string reason = last_reason();
  if (file.valid()) unlink(aside.c_str());
  fail(ErrorCode::Unspecified, "cannot write \"{}\": {}", path.string(), reason);
}

bool make_private_folder(const std::filesystem::path& folder) {
  // Whether these succeed shows in the status below.
  std::error_code ignored;
  if (std::filesystem::create_directories(folder, ignored)) chmod(folder.c_str(), S_IRWXU);

  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & S_IWOTH) == 0;
}

}  // namespace hasten
