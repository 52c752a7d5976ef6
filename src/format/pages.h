// Zeroed, page-aligned memory, on huge pages where it is large enough to gain from them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace gw {

constexpr size_t cache_line_bytes = 64;
constexpr size_t page_bytes = 4096;

constexpr size_t align_up(size_t bytes, size_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

// Copies share the memory.
class Pages {
 public:
  Pages() = default;
  // Throws Error if there isn't enough memory.
  explicit Pages(size_t bytes);

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace gw
