// Writes groups as kernels: an anchor, with formulas for its operands and its epilogue.
#pragma once

#include <span>
#include <vector>

#include "fusion/loops.h"

namespace gw {

struct Lowered {
  Kernel kernel;
  std::set<Value> irregular;  // See Footprint.
  std::set<Value> crosswise;  // Computed values that it reads against the order of memory.
};

Lowered lower_loop(const LoopGroup& loop, const std::vector<Materialisation>& materialised,
                   const Placements& placements);

// `groups` are the numbers of the groups that share a time.
Lowered lower_anchors(std::span<const int> groups, const Grouping& grouping,
                      const Placements& placements);

}  // namespace gw
