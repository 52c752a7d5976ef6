// Moves a slice back through the graph, so that only what it keeps is computed.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "graph/graph.h"

namespace gw::passes {

// Some neighbouring positions along one axis of a value.
struct Wanted {
  Value value;
  int axis;
  Size start;
  Size length;
};

// Whether to compute a value again in part, given those of its users that are.
using MayNarrow = std::function<bool(Value value, const std::set<Value>& narrowed)>;

// Adds the nodes for those parts to the values' own graph. The old nodes stay.
std::vector<Value> narrow(const std::vector<Wanted>& parts, const MayNarrow& may_narrow);

}  // namespace gw::passes
