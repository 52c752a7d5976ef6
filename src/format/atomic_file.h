// Writes a file so that it appears whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace gw {

// Until commit(), a file that is already at `path` stays as it was. Errors name `path`.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(size_t offset, std::span<const std::byte> bytes);
  void commit();

 private:
  [[noreturn]] void refuse() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // `path_` without symbolic links, which are written through.
  std::filesystem::path temporary_;
  bool has_name_ = false;  // Whether `temporary_` exists.
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace gw
