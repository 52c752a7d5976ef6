// Places a plan's temporaries in one block of memory, by when they are live.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/phase.h"

namespace gw {

// Every number is a multiple of a cache line.
struct ArenaLayout {
  std::vector<int64_t> offsets;  // For each buffer. Only those of temporaries mean anything.
  int64_t bytes = 0;
  int64_t scratch_bytes = 0;   // What each thread needs besides.
  std::vector<int64_t> sizes;  // For each buffer, as `padded_bytes` gives them.
};

// In whole cache lines.
int64_t padded_bytes(const Size& size, const Bindings& bindings);

// Places the temporaries of one phase.
// Prefers the memory that was freed last, which is the most likely to be in cache.
ArenaLayout plan_arena(const Plan& plan, const Phase& phase, const Bindings& bindings);

}  // namespace gw
