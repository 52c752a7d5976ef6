// Gathers the values that plain loops store into groups, so that one loop stores several.
#pragma once

#include <vector>

#include "fusion/placement.h"

namespace gw {

struct LoopGroup {
  Group group;  // Runs after the anchors of its time, and after earlier loops of that time.
  std::vector<Value> results;
};

std::vector<LoopGroup> group_loops(const Graph& graph, const Uses& uses, const Grouping& grouping,
                                   const std::vector<Materialisation>& materialised,
                                   const Placements& placements, const FusionOptions& options);

}  // namespace gw
