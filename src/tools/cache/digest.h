// Hashes of bytes and of files. A file that is provably unchanged isn't read again.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace gw {

// XXH3's 128 bits, in hexadecimal.
std::string digest(std::span<const std::byte> bytes);
inline std::string digest(std::string_view text) { return digest(std::as_bytes(std::span(text))); }
bool is_digest(std::string_view text);

// The file's device, inode, size, and times of modification and change. Empty if it is missing.
std::string file_stamp(const std::filesystem::path& path);

// File times move in ticks, of up to 2 seconds, and an edit within a tick leaves them as they were.
constexpr std::chrono::milliseconds longest_file_time_tick{2100};

struct FileDigest {
  std::string content;
  std::string stamp;

  bool operator==(const FileDigest&) const = default;
};

// The folder `index` remembers the digests of files that are older than `tick`, by their stamps.
// Throws Error if the file can't be read, but not if the index can't be written.
FileDigest digest_file(const std::filesystem::path& path, const std::filesystem::path& index,
                       std::chrono::nanoseconds tick = longest_file_time_tick);

}  // namespace gw
