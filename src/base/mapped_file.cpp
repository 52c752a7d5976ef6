#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "base/error.h"

namespace gw {

// O_NONBLOCK keeps a named pipe from blocking the open.
MappedFile::MappedFile(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  const auto refuse = [&](const std::string& reason) {
    if (descriptor_ >= 0) close(descriptor_);
    fail("{}: {}", path.string(), reason);
  };
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) {
    refuse(std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) refuse("expected a file, but this is a folder");
  if (!S_ISREG(status.st_mode)) refuse("expected a regular file, but this is a pipe or a device");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) refuse(std::generic_category().message(errno));
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

}  // namespace gw
