#include "python/native/output_memory.h"

#include <malloc.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>

#include "format/pages.h"

namespace gw::python {
namespace {

constexpr size_t most_spare_bytes = size_t{256} << 20;
constexpr size_t most_spare_blocks = 128;

struct Spares {
  std::deque<void*> blocks;  // The latest first.
  size_t bytes = 0;
};

// Arrays may be dropped while the process ends, so this is never destroyed.
Spares& spares() {
  static auto* const kept = new Spares;
  return *kept;
}

}  // namespace

void* allocate_output(size_t bytes) {
  auto& [blocks, total] = spares();
  const auto found = std::ranges::find_if(blocks, [&](void* block) {
    const size_t room = malloc_usable_size(block);
    return room >= bytes && room - bytes <= bytes / 4;
  });
  if (found == blocks.end())
    return std::aligned_alloc(cache_line_bytes, align_up(bytes, cache_line_bytes));
  void* block = *found;
  blocks.erase(found);
  total -= malloc_usable_size(block);
  return block;
}

void release_output(void* memory) {
  // A resized array may have moved.
  if (!memory || reinterpret_cast<uintptr_t>(memory) % cache_line_bytes != 0)
    return std::free(memory);
  auto& [blocks, total] = spares();
  blocks.push_front(memory);
  total += malloc_usable_size(memory);
  while (total > most_spare_bytes || blocks.size() > most_spare_blocks) {
    total -= malloc_usable_size(blocks.back());
    std::free(blocks.back());
    blocks.pop_back();
  }
}

}  // namespace gw::python
