// Compositions that move, repeat or pick elements.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw::ops {

// Each element's i64 position along an axis of `shape`. The other axes have a size of 1.
Value positions(Graph& graph, const Shape& shape, int axis);
// A vector laid along one axis of `rank` axes, to broadcast over the others.
Value along_axis(Value vector, int axis, int rank);

// Removes axes whose size is 1.
Value squeeze(Value x, Axes axes);
// The axes are positions in the result.
Value unsqueeze(Value x, Axes axes);
Value tile(Value x, const Shape& repeats);
// Negative amounts remove elements.
Value pad(Value x, const Shape& before, const Shape& after, Value fill);
// Zeroes each matrix outside the triangle that ends at `diagonal`, an i64 scalar.
Value triangle(Value x, Value diagonal, bool upper);

// result[i, j] = data[indices[i, j], j] for axis 0, and likewise for other axes and ranks.
Value gather_elements(Value data, Value indices, int axis);
// The last axis of `indices` holds coordinates in the axes of `data` after the batch axes.
Value gather_nd(Value data, Value indices, int batch_axes);

// How the positions in a block and the channels share the deep tensor's channel axis.
enum class BlockOrder : uint8_t { BlocksOutside, BlocksInside };
// These take [batch, channels, height, width].
Value depth_to_space(Value x, int64_t block, BlockOrder order);
Value space_to_depth(Value x, int64_t block, BlockOrder order);

}  // namespace gw::ops
