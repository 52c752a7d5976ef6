#include "format/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "base/error.h"

namespace gw {

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::path(".") / path_, error);
  if (error) fail("{}: can't write the file: {}", path_.string(), error.message());
  struct stat existing{};
  const bool exists = stat(target_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    fail("{}: expected a regular file to write, but this is {}", path_.string(),
         S_ISDIR(existing.st_mode) ? "a folder" : "a pipe or a device");
  }
  std::random_device random;
  temporary_ = target_.parent_path() / fmt::format(".graphweld-{:08x}{:08x}", random(), random());
  // A file with no name vanishes if the process is killed, but not every file system has them.
  descriptor_ = open(temporary_.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  has_name_ = descriptor_ < 0;
  if (has_name_)
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse();
  if (exists) fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (has_name_) unlink(temporary_.c_str());
}

void AtomicFile::write(size_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse();
    // The disk starts now, so that committing has little left to wait for.
    constexpr ssize_t least_worth_starting = 256 << 10;
    if (count >= least_worth_starting)
      sync_file_range(descriptor_, static_cast<off_t>(offset), count, SYNC_FILE_RANGE_WRITE);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0) refuse();
  const std::string open_file = fmt::format("/proc/self/fd/{}", descriptor_);
  has_name_ = has_name_ || linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, temporary_.c_str(),
                                  AT_SYMLINK_FOLLOW) == 0;
  if (!has_name_ || std::rename(temporary_.c_str(), target_.c_str()) != 0) refuse();
  has_name_ = false;
}

void AtomicFile::refuse() const {
  const std::string reason = std::generic_category().message(errno);
  fail("{}: can't write the file: {}", path_.string(), reason);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(0, bytes);
  file.commit();
}

}  // namespace gw
