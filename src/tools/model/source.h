// Where a model comes from: a file, or bytes in memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "format/reader.h"

namespace gw {

struct Source {
  std::filesystem::path path;
  // Replaces the file. The caller keeps the bytes alive.
  std::optional<std::span<const std::byte>> bytes;

  // For messages.
  std::string name() const;
  // By the content. Throws Error if the file can't be read.
  bool is_weld() const;
  // Maps the file, or copies the bytes.
  WeldFile read_weld(bool check_weights) const;
};

inline bool is_weld(const std::filesystem::path& path) { return Source{path}.is_weld(); }

}  // namespace gw
