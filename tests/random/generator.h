// Draws small graphs that use every primitive.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace gw::random {

struct RandomGraph {
  Graph graph;
  std::vector<Bindings> runs;  // Sizes at which it is valid.
};

// Takes between 1 and `most_steps` steps, each of which is one op or one composition.
RandomGraph random_graph(uint64_t seed, int most_steps);

}  // namespace gw::random
