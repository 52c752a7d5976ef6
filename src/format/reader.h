// Reads and checks a .weld file, without running any of its code.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/pages.h"
#include "format/plan.h"

namespace gw {

// The spans stay valid as long as any copy of this.
struct WeldFile {
  std::string name;  // For messages.
  std::string machine;
  std::vector<std::string> features;
  Plan plan;
  std::span<const std::byte> code;
  std::vector<std::span<const std::byte>> weights;
  std::span<const std::byte> bytes;  // The whole file.
  std::shared_ptr<const void> owner;
  // Null if there are none. One of them may take the place of the features, the plan and the code.
  std::shared_ptr<const std::vector<Fallback>> fallbacks;

  const std::vector<std::string>& least_features() const {
    return fallbacks ? fallbacks->back().features : features;
  }
};

bool has_weld_magic(std::span<const std::byte> bytes);

// These throw Error for a file that is truncated, damaged or from a newer format.
// The file is mapped, and checking its weights doesn't make them resident.
WeldFile read_weld(const std::filesystem::path& path, bool check_weights = true);
WeldFile read_weld(const Pages& image, bool check_weights = true);
// Uses the bytes in place, which `owner` keeps alive. They must be aligned to a cache line.
WeldFile read_weld(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                   bool check_weights = true);

}  // namespace gw
