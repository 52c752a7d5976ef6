// Finds a softmax between two matmuls however it is joined to them, so that explain can say why the
// three aren't one kernel.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace gw {

struct SoftmaxBetween {
  Value first;  // The matmul before it.
  Value sum;    // Of the exponentials.
  // From an operand of the second matmul back to the sum, each an operand of the one before it.
  std::vector<Value> path;
};

// The nearest one before `second` with no other anchor in the way.
std::optional<SoftmaxBetween> find_softmax_before(Value second);

}  // namespace gw
