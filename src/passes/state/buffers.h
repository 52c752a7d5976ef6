// Has a graph write the new rows of its states into the memory that holds the old ones.
#pragma once

#include "passes/state/growth.h"

namespace gw::passes {

struct Buffered {
  Pair pair;
  Growth growth;
  Size capacity;  // Of its buffers, along the axis that grows.
  DType stored;
  bool has_scales;

  int buffers() const { return growth.axis ? 1 + int{has_scales} : 0; }
};

// A state that grows keeps its input and its output, to bear its sizes. The inputs of its buffers
// come right after its own, and their outputs after all the others, in the order of the states.
Graph with_buffers(const Graph& graph, std::span<const Buffered> states);

}  // namespace gw::passes
