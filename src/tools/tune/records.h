// What earlier searches found, in the compile cache's folder: a small file for each kernel. Trouble
// with the folder is never an Error, and a damaged file counts as missing.
#pragma once

#include <optional>
#include <string>

#include "tools/cache/cache_folder.h"
#include "tools/tune/search.h"

namespace gw {

class TuningRecords {
 public:
  // `setting` tells apart the machines, thread counts and compilers. Without a folder, nothing is
  // kept.
  TuningRecords(std::optional<CacheFolder> folder, std::string setting);

  // Sets what was tried, and the winner.
  void recall(const std::string& key, TunedKernel& kernel) const;
  // Adds to what other processes have written meanwhile.
  void remember(const std::string& key, const TunedKernel& kernel) const;

  // A record that holds nothing but its existence.
  void mark(const std::string& key) const;
  bool is_marked(const std::string& key) const;

  void trim() const;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::optional<CacheFolder> folder_;
  std::string setting_;
};

}  // namespace gw
