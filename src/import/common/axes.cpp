#include "import/common/axes.h"

#include <algorithm>

#include "base/error.h"

namespace gw {

int to_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes to_axes(const Dims& axes, int rank) {
  Axes result;
  for (const int64_t stated : axes) {
    const int axis = to_axis(stated, rank);
    if (std::ranges::count(result, axis) != 0) fail("axis {} is listed twice", axis);
    result.push_back(axis);
  }
  return result;
}

void expect_rank_at_least(Value value, int rank) {
  if (value.rank() < rank) {
    fail("expected an input of rank {} or more, but got {}", rank, to_string(value.type()));
  }
}

}  // namespace gw
