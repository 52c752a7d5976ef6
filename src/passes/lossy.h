// Passes that trade accuracy for size or speed. They take an optimised graph.
#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"

namespace gw {

// Stores the weights of products, and the tables of gathers, as F16, BF16, I8 or U4. Integers get
// a scale for each `group_size` elements along the axis that is summed. Weights that are small, or
// that the type can't hold, stay. Under U4, the few that are most sensitive get I8.
// Unless it `fits` them, each group's codes just span its range, as those of older files do.
Graph shrink_weights(const Graph& graph, DType dtype, int64_t group_size, bool fits = true);

struct ValueRange {
  double least = 0;
  double most = 0;
};

// The graph with other outputs: the least and then the largest element of each activation that
// quantise_products needs a range for.
Graph with_range_outputs(const Graph& graph);
// Makes 8-bit both operands of each product with constant weights. Throws Error if the number of
// ranges is wrong.
Graph quantise_products(const Graph& graph, std::span<const ValueRange> ranges);

}  // namespace gw
