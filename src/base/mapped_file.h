// A whole file, mapped read-only.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace gw {

class MappedFile {
 public:
  // Throws an Error that names the file if it is missing, unreadable or not a regular file.
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  // For reading parts without making their pages resident in this process.
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::span<const std::byte> bytes_;
};

}  // namespace gw
