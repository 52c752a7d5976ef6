#include "format/pages.h"

#include <sys/mman.h>

#include "base/error.h"

namespace gw {

Pages::Pages(size_t bytes) {
  constexpr size_t huge_page_bytes = size_t{2} << 20;
  if (bytes == 0) return;
  if (bytes > std::numeric_limits<ptrdiff_t>::max())
    fail("there is not enough memory for {} bytes", bytes);
  const bool huge = bytes >= huge_page_bytes / 2;
  const size_t alignment = huge ? huge_page_bytes : page_bytes;
  const size_t length = align_up(bytes, alignment);
  size_t space = length + alignment - page_bytes;
  void* start = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail("there is not enough memory for {} bytes", bytes);
  mapping_.reset(start, [space](void* mapping) { munmap(mapping, space); });
  bytes_ = {static_cast<std::byte*>(std::align(alignment, length, start, space)), bytes};
  if (huge) madvise(bytes_.data(), length, MADV_HUGEPAGE);
}

}  // namespace gw
