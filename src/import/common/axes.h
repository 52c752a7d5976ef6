// Checks the axes and ranks that a model's nodes state.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw {

// Counts a negative axis from the end. Throws Error if it is out of range.
int to_axis(int64_t axis, int rank);
// Also refuses an axis that is listed twice.
Axes to_axes(const Dims& axes, int rank);
void expect_rank_at_least(Value value, int rank);

}  // namespace gw
