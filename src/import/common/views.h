// Reshapes and slices as model formats state them, with negative indices and open sizes.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "graph/graph.h"
#include "import/common/guesses.h"

namespace gw {

// As a slice's bound, this or more means "to the end", and its negative "to the front".
inline constexpr int64_t unbounded = std::numeric_limits<int32_t>::max();

// A negative index counts from the end.
Size from_front(const Size& index, const Size& extent);
// The same, and then held between `low` and `high`.
Size clamped_index(const Size& index, const Size& extent, const Size& low, const Size& high);

// Python's x[start:end:step] along one axis.
Value slice_between(Value x, int axis, const Size& start, const Size& end, int64_t step);
// Python's x[index] along one axis, which is removed.
Value slice_at(Value x, int axis, const Size& index);
// The lengths must add up to the axis's size.
std::vector<Value> split_into(Value x, int axis, const Shape& lengths);

// One size may be -1, which stands for what the others leave.
Value reshape_open(Value x, const Shape& stated);
// Removes every axis whose size is 1, which for an open size is a guess.
Value squeeze_units(Value x, Guesses& guesses);

}  // namespace gw
