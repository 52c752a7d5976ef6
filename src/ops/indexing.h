// Compositions that move, repeat or pick elements.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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
Value move_axis(Value x, int from, int to);
Value split_axis(Value x, int axis, const Shape& sizes);
// Makes one axis of `count` neighbours.
Value merge_axes(Value x, int first, int count);
// One position along an axis, which is removed.
Value pick(Value x, int axis, const Size& position);
Value reverse(Value x, int axis);
// Joins along a new axis.
Value stack(std::vector<Value> values, int axis);
Value repeat_each(Value x, int axis, const Size& times);
// Puts dilation - 1 zeros between neighbours.
Value spread_out(Value x, int axis, int64_t dilation);
Value tile(Value x, const Shape& repeats);
// Negative amounts remove elements.
Value pad(Value x, const Shape& before, const Shape& after, Value fill);
Value pad_axis(Value x, int axis, const Size& before, const Size& after, Value fill);
// Pads with the operand's own elements.
enum class Border : uint8_t { Edge, Reflect, Wrap };
Value extend(Value x, const Shape& before, const Shape& after, Border border);
// Zeroes each matrix outside the triangle that ends at `diagonal`, an i64 scalar.
Value triangle(Value x, Value diagonal, bool upper);

// How many steps from 0 come before a distance. Both are i64, and either may be negative.
Value steps_within(Value distance, Value step);
// These bring i64 indices into [0, extent).
Value clamp_index(Value index, const Size& extent);
Value reflect_index(Value index, const Size& extent, bool repeat_edge);

// Gather and Scatter, with indices that broadcast together.
Value gather(Value data, int axis, const std::vector<Value>& indices);
inline Value take(Value data, int axis, Value indices) { return gather(data, axis, {indices}); }
Value scatter(Value data, int axis, const std::vector<Value>& indices, Value updates,
              std::optional<Reduction> reduction = {});
// The indices from axis 0 on by which gather_elements and gather_nd read.
std::vector<Value> element_indices(Value data, Value indices, int axis);
std::vector<Value> coordinate_indices(Value data, Value indices, int batch_axes);
// Points with no coordinates stand for the whole tensor. This makes them points in a new axis of 1.
Value with_first_coordinate(Value indices);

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
