// Which output of a graph is fed back to which input.
#pragma once

#include "passes/state.h"

namespace gw::passes {

// By their positions.
struct Pair {
  size_t input;
  size_t output;
};

// In the order of the inputs. Throws Error unless each has one type and one rank.
std::vector<Pair> find_pairs(const Graph& graph, const StateOptions& options);

}  // namespace gw::passes
