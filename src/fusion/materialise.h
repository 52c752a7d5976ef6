// Decides which values outside the groups are stored. The rest are computed where they are used.
#pragma once

#include <set>
#include <vector>

#include "fusion/grouping.h"

namespace gw {

enum class Materialisation : uint8_t {
  Inlined,
  Given,     // An input or a constant.
  Anchored,  // Stored by a group.
  Whole,     // Stored by an opaque anchor, densely and in one place.
  Looped,    // Stored by a plain loop.
  Slotted,   // A concat, or a view of one, whose operands are stored straight into it.
};

// For each value by id. The values in `forced` aren't inlined.
std::vector<Materialisation> materialise(const Graph& graph, const Uses& uses,
                                         const Grouping& grouping, const FusionOptions& options,
                                         const std::set<Value>& forced,
                                         std::vector<Refusal>& refusals);

}  // namespace gw
