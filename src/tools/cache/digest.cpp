#include "tools/cache/digest.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/mapped_file.h"
#include "format/hashing.h"

namespace gw {
namespace {

using std::chrono::nanoseconds;

std::string hexadecimal(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

nanoseconds since_epoch(timespec time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

std::string stamp_of(const struct stat& status) {
  return fmt::format("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

// Reading through a buffer keeps the file's pages out of this process's memory.
std::string digest_content(const std::filesystem::path& path, int descriptor) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       &XXH3_freeState);
  if (XXH3_128bits_reset(state.get()) != XXH_OK) throw std::bad_alloc();
  std::vector<std::byte> buffer(size_t{128} << 10);
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count > 0) {
      XXH3_128bits_update(state.get(), buffer.data(), count);
    } else if (errno != EINTR) {
      fail("{}: {}", path.string(), std::generic_category().message(errno));
    }
  }
  return hexadecimal(XXH3_128bits_digest(state.get()));
}

}  // namespace

std::string digest(std::span<const std::byte> bytes) {
  return hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

bool is_digest(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string file_stamp(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? stamp_of(status) : "";
}

FileDigest digest_file(const std::filesystem::path& path, const std::filesystem::path& index,
                       nanoseconds tick) {
  const nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const MappedFile file(path);
  struct stat status{};
  fstat(file.descriptor(), &status);
  FileDigest result{.stamp = stamp_of(status)};
  const std::filesystem::path record = index / (digest(result.stamp) + ".digest");
  std::ifstream(record) >> result.content;
  if (is_digest(result.content)) return result;

  // No program can set the change time, so any later edit gives a settled file a new stamp. The
  // exception is a write through a mapping to a page that is already dirty, hence the sync.
  const bool is_settled = since_epoch(status.st_ctim) + tick <= now;
  if (is_settled) fdatasync(file.descriptor());
  result.content = digest_content(path, file.descriptor());
  // A record that is read while half written is too short to pass for a digest.
  if (is_settled && file_stamp(path) == result.stamp) std::ofstream(record) << result.content;
  return result;
}

}  // namespace gw
