#include "tools/cache/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/fork_gate.h"
#include "format/pages.h"
#include "tools/cache/digest.h"
#include "tools/model/settings.h"

namespace gw {
namespace {

namespace fs = std::filesystem;

constexpr int64_t default_megabytes = 10'000;
constexpr double largest_megabytes = 1e12;
constexpr auto longest_write = std::chrono::hours(1);

// The descriptors of this process's locks. The set outlives a thread that compiles during the exit.
std::mutex lock_files_guard;
auto* const lock_files = new std::set<int*>;

// A child's copy would keep a lock after the parent has let go of it or died.
void close_lock_files() {
  for (int* descriptor : *lock_files) close(std::exchange(*descriptor, -1));
  lock_files->clear();
}
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, close_lock_files);

std::optional<fs::path> chosen_path() {
  if (const auto folder = environment_variable("GRAPHWELD_CACHE_DIR")) return *folder;
  // The XDG specification has a relative path ignored.
  const auto caches = environment_variable("XDG_CACHE_HOME");
  if (caches && caches->starts_with('/')) return fs::path(*caches) / "graphweld/programs";
  if (const auto home = environment_variable("HOME")) {
    return fs::path(*home) / ".cache/graphweld/programs";
  }
  return std::nullopt;
}

bool is_entry(const fs::path& file) {
  const fs::path kind = file.extension();
  return is_digest(file.stem().string()) &&
         (kind == ".weld" || kind == ".digest" || kind == ".reads" || kind == ".about" ||
          kind == ".tuned");
}

}  // namespace

std::optional<CacheFolder> CacheFolder::from_environment() {
  const auto text = environment_variable("GRAPHWELD_CACHE_MB");
  const double megabytes =
      text ? parse_number("GRAPHWELD_CACHE_MB", *text, 0.0) : default_megabytes;
  const std::optional<fs::path> path = chosen_path();
  if (!path || megabytes == 0) return std::nullopt;
  return CacheFolder{*path, static_cast<int64_t>(std::min(megabytes, largest_megabytes) * 1e6)};
}

bool CacheFolder::prepare() const {
  std::error_code ignored;
  if (fs::create_directories(path, ignored)) fs::permissions(path, fs::perms::owner_all, ignored);
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & S_IWOTH) == 0;
}

void CacheFolder::touch(const fs::path& entry) {
  std::error_code ignored;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), ignored);
}

// Files may vanish at any moment, and a process that has one mapped keeps it.
void CacheFolder::trim() const {
  struct Entry {
    fs::path file;
    fs::file_time_type used;
    size_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator next(path, error), end; next != end; next.increment(error)) {
    const Entry entry{next->path(), next->last_write_time(error), next->file_size(error)};
    if (error) continue;
    if (is_entry(entry.file)) entries.push_back(entry);
    const bool is_abandoned = entry.file.filename().string().starts_with(".graphweld-") &&
                              entry.used < fs::file_time_type::clock::now() - longest_write;
    if (is_abandoned) fs::remove(entry.file, error);
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  size_t total = 0;
  for (const Entry& entry : entries) {
    total += align_up(entry.bytes, page_bytes);
    if (total > most_bytes) fs::remove(entry.file, error);
  }
}

// Each key has a byte of one file, so no lock files pile up, and a process that dies lets go.
CacheLock::CacheLock(const CacheFolder& folder, const std::string& key) {
  const flock byte{.l_type = F_WRLCK,
                   .l_whence = SEEK_SET,
                   .l_start = std::stoll(key.substr(0, 15), nullptr, 16),
                   .l_len = 1};
  {
    const DelayForks listing;
    const std::scoped_lock lock(lock_files_guard);
    lock_files->insert(&descriptor_);
    descriptor_ = open((folder.path / "locks").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  }
  if (descriptor_ >= 0) fcntl(descriptor_, F_OFD_SETLKW, &byte);
}

CacheLock::~CacheLock() {
  const DelayForks listing;
  const std::scoped_lock lock(lock_files_guard);
  lock_files->erase(&descriptor_);
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace gw
