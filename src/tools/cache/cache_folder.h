// The compile cache's folder: where it is, how processes take turns in it, and how it stays small.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace gw {

struct CacheFolder {
  std::filesystem::path path;
  int64_t most_bytes;

  // Nothing if the environment turns the cache off or names no place for it.
  static std::optional<CacheFolder> from_environment();

  // Makes the folder. False if that fails, or if a stranger could put native code into it.
  bool prepare() const;
  // Marks an entry as just used.
  static void touch(const std::filesystem::path& entry);
  // Removes the entries that were used longest ago until the rest fit. Other files are left alone.
  void trim() const;
};

// Waits until no other thread or process holds `key`, which is a digest. The lock only saves
// repeated work, so one that can't be taken is done without.
class CacheLock {
 public:
  CacheLock(const CacheFolder& folder, const std::string& key);
  ~CacheLock();
  CacheLock(const CacheLock&) = delete;
  CacheLock& operator=(const CacheLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace gw
