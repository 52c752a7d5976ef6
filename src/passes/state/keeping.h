// States that a run may leave as they are, such as a decoder's cache of its encoder's output.
#pragma once

#include "passes/state/pairs.h"

namespace gw::passes {

// Makes the output an empty dummy where it only hands its input on, so that nothing is copied.
Graph with_dummies(const Graph& graph, std::span<const Pair> pairs);

// The values that an output can be: itself, or else the results of the branches that give it.
std::vector<Value> alternatives(Value output);

// Whether the output, where it is no dummy, is made by a graph or a branch that reads the input.
bool may_follow_from_input(const Graph& graph, const Pair& pair);

}  // namespace gw::passes
