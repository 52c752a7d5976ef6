// Guesses from the graph alone which of a product's input channels are loud.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace gw::passes {

// For each place along the value's last axis, how much an error in the weights that multiply it
// costs. They average about 1. Empty if the graph tells nothing.
std::vector<float> channel_importance(Value value);

}  // namespace gw::passes
