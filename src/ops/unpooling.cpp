#include "ops/unpooling.h"

#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// Puts dilation - 1 zeros between neighbours.
Value spread_out(Value x, int axis, int64_t dilation) {
  if (dilation == 1) return x;
  const Value spaced =
      pad_axis(unsqueeze(x, {axis + 1}), axis + 1, 0, dilation - 1, scalar_like(x, 0));
  return slice(merge_axes(spaced, axis, 2), axis, 0, (x.size(axis) - 1) * dilation + 1);
}

// Each place along axes `outer` and `inner` of a shape: outer * stride + inner * dilation.
Value window_places(Graph& graph, const Shape& shape, int outer, int inner, int64_t stride,
                    int64_t dilation) {
  return positions(graph, shape, outer) * size_value(graph, stride) +
         positions(graph, shape, inner) * size_value(graph, dilation);
}

}  // namespace

// result[q * stride + phase] is the sum over t of x[q - t] * weights[t * stride + phase]. So one
// conv of stride 1 gives every phase as further filters, and views interleave them.
Value transposed_conv(Value x, Value weights, Value bias, const Conv& conv) {
  const Geometry& stated = conv.geometry;
  const int spatial = stated.rank();
  const int64_t channels = weights.size(0).constant();
  if (conv.groups < 1 || channels % conv.groups != 0) {
    fail("{} channels don't divide into {} groups", channels, conv.groups);
  }
  const Size filters = weights.size(1);
  const Value zero = scalar_like(x, 0);
  weights = split_axis(weights, 0, {conv.groups, channels / conv.groups});
  Geometry plain;
  Shape starts;
  Shape lengths;
  for (int axis = 0; axis < spatial; ++axis) {
    const int64_t stride = stated.strides[axis];
    const int tap_axis = 3 + 2 * axis;
    if (stride > 1) weights = spread_out(weights, tap_axis, stated.dilations[axis]);
    const int64_t window = weights.size(tap_axis).constant();
    const int64_t taps = ceil_divide(window, stride);
    weights = pad_axis(weights, tap_axis, 0, taps * stride - window, zero);
    weights = reverse(split_axis(weights, tap_axis, {taps, stride}), tap_axis);
    plain.window.push_back(taps);
    plain.strides.push_back(1);
    plain.dilations.push_back(stride > 1 ? 1 : stated.dilations[axis]);

    const Size extent = x.size(axis + 1);
    const Size end = (extent - 1) * stride + stated.span(axis) - stated.after[axis];
    const Size first = floor_div(stated.before[axis], stride);
    const Size before = plain.span(axis) - 1 - first;
    const Size after = ceil_div(end, stride) - extent;
    x = pad_axis(x, axis + 1, min(before, 0), min(after, 0), zero);
    plain.before.push_back(max(before, 0));
    plain.after.push_back(max(after, 0));
    starts.push_back(stated.before[axis] - first * stride);
    lengths.push_back(end - stated.before[axis]);
  }
  // [groups, channels, filters, (taps, phases)...] -> [taps..., channels, groups, phases...,
  // filters]
  Axes order;
  for (int axis = 0; axis < spatial; ++axis) order.push_back(3 + 2 * axis);
  order.insert(order.end(), {1, 0});
  for (int axis = 0; axis < spatial; ++axis) order.push_back(4 + 2 * axis);
  order.push_back(2);
  weights = transpose(weights, order);
  const Shape phased(weights.shape().begin() + spatial + 1, weights.shape().end());
  Value result =
      x.graph().add(Conv{plain, conv.groups}, {x, merge_axes(weights, spatial + 1, spatial + 2)});
  if (bias) {
    Shape spread(spatial + 2, 1);
    spread.front() = conv.groups;
    spread.back() = filters;
    result = result + reshape(broadcast_to(reshape(bias, spread), phased), {product(phased)});
  }

  Axes interleaved = {0};
  for (int axis = 1; axis <= spatial; ++axis)
    interleaved.insert(interleaved.end(), {axis, spatial + 1 + axis});
  interleaved.insert(interleaved.end(), {spatial + 1, 2 * spatial + 2});
  Shape shape = {x.size(0)};
  for (int axis = 0; axis < spatial; ++axis)
    shape.push_back(result.size(axis + 1) * stated.strides[axis]);
  shape.push_back(filters * conv.groups);
  result = reshape(transpose(split_axis(result, spatial + 1, phased), interleaved), shape);
  for (int axis = 0; axis < spatial; ++axis)
    result = slice(result, axis + 1, starts[axis], lengths[axis]);
  return result;
}

Value positions_of_maxima(Value maxima, bool column_major) {
  Graph& graph = maxima.graph();
  const Value x = maxima.operand(0);
  const Geometry& geometry = maxima.as<Window>()->geometry;
  const int spatial = geometry.rank();
  const Shape image(x.shape().begin() + 1, x.shape().end() - 1);
  Shape taps(maxima.shape().begin() + 1, maxima.shape().end() - 1);
  taps.insert(taps.end(), geometry.window.begin(), geometry.window.end());
  Value pixel = size_value(graph, 0);
  Value inside;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value wanted = window_places(graph, taps, axis, spatial + axis, geometry.strides[axis],
                                       geometry.dilations[axis]) -
                         size_value(graph, geometry.before[axis]);
    const Value index = clamp_index(wanted, image[axis]);
    inside = both_if_any(inside, equal(wanted, index));
    pixel = pixel * size_value(graph, image[axis]) + index;
  }
  const Axes window = axis_range(spatial + 1, 2 * spatial + 1);
  const Value values = take(merge_axes(x, 1, spatial), 1, pixel);
  Value found = equal(values, unsqueeze(maxima, window));
  if (is_float(x.dtype())) found = either(found, is_nan(values));
  const Value candidates =
      select(both(found, unsqueeze(inside, {2 * spatial})), unsqueeze(pixel, {2 * spatial}),
             size_value(graph, product(image)));
  Value first = squeeze(reduce(Reduction::Min, candidates, window), window);
  if (!column_major) return first;
  Value result = size_value(graph, 0);
  for (int axis = spatial - 1; axis >= 0; --axis) {
    const Value extent = size_value(graph, image[axis]);
    result = result * extent + remainder(first, extent);
    first = first / extent;
  }
  return result;
}

Value columns_to_image(Value columns, const Blocks& blocks) {
  Graph& graph = columns.graph();
  const int spatial = static_cast<int>(blocks.image.size());
  Shape padded = {columns.size(0), floor_div(columns.size(1), product(blocks.block))};
  Shape taps = blocks.block;
  for (int axis = 0; axis < spatial; ++axis) {
    padded.push_back(blocks.before[axis] + blocks.image[axis] + blocks.after[axis]);
    const Size span = (blocks.block[axis] - 1) * blocks.dilations[axis] + 1;
    taps.push_back(floor_div(padded.back() - span, blocks.strides[axis]) + 1);
  }
  Shape split = {padded[0], padded[1]};
  split.insert(split.end(), taps.begin(), taps.end());
  std::vector<Value> indices;
  for (int axis = 0; axis < spatial; ++axis) {
    indices.push_back(window_places(graph, taps, spatial + axis, axis, blocks.strides[axis],
                                    blocks.dilations[axis]));
  }
  Value image = scatter(broadcast_to(scalar_like(columns, 0), padded), 2, indices,
                        reshape(columns, split), Reduction::Sum);
  for (int axis = 0; axis < spatial; ++axis) {
    image = slice(image, axis + 2, blocks.before[axis], blocks.image[axis]);
  }
  return image;
}

Value conv_by_columns(Value x, Value weights, const Blocks& blocks, int64_t groups) {
  Graph& graph = x.graph();
  if (groups < 1) fail("expected at least 1 group, but got {}", groups);
  graph.require({Requirement::Kind::Equal, x.size(1), weights.size(1) * groups});
  const int spatial = x.rank() - 2;
  Shape taps = blocks.block;
  Shape shape = {x.size(0), weights.size(0)};
  for (int axis = 0; axis < spatial; ++axis) {
    x = pad_axis(x, axis + 2, blocks.before[axis], blocks.after[axis], scalar_like(x, 0));
    const Size span = (blocks.block[axis] - 1) * blocks.dilations[axis] + 1;
    graph.require({Requirement::Kind::AtMost, span, x.size(axis + 2)});
    shape.push_back(floor_div(x.size(axis + 2) - span, blocks.strides[axis]) + 1);
    taps.push_back(shape.back());
  }
  std::vector<Value> indices;
  for (int axis = 0; axis < spatial; ++axis) {
    indices.push_back(window_places(graph, taps, spatial + axis, axis, blocks.strides[axis],
                                    blocks.dilations[axis]));
  }
  const Size depth = weights.size(1) * product(blocks.block);
  const Size pixels = product(std::span(shape).subspan(2));
  const Value columns = reshape(gather(x, 2, indices), {x.size(0), groups, depth, pixels});
  const Value rows = reshape(weights, {groups, floor_div(weights.size(0), groups), depth});
  return reshape(matmul(rows, columns), shape);
}

Value transposed_conv_by_columns(Value x, Value weights, const Conv& conv) {
  const Geometry& cut = conv.geometry;
  const int64_t groups = conv.groups;
  if (groups < 1) fail("expected at least 1 group, but got {}", groups);
  x.graph().require({Requirement::Kind::Equal, x.size(1), weights.size(0)});
  const Shape none(cut.rank(), 0);
  Blocks blocks{{},          {weights.shape().begin() + 2, weights.shape().end()},
                cut.strides, cut.dilations,
                none,        none};
  for (int axis = 0; axis < cut.rank(); ++axis) {
    blocks.image.push_back((x.size(axis + 2) - 1) * cut.strides[axis] +
                           (blocks.block[axis] - 1) * cut.dilations[axis] + 1);
  }
  const Size depth = floor_div(x.size(1), groups);
  const Size taps = weights.size(1) * product(blocks.block);
  const Size pixels = product(std::span(x.shape()).subspan(2));
  const Value columns = matmul(transpose(reshape(weights, {groups, depth, taps}), {0, 2, 1}),
                               reshape(x, {x.size(0), groups, depth, pixels}));
  Value result = columns_to_image(merge_axes(columns, 1, 2), blocks);
  for (int axis = 0; axis < cut.rank(); ++axis)
    result = pad_axis(result, axis + 2, -cut.before[axis], -cut.after[axis], scalar_like(x, 0));
  return result;
}

}  // namespace gw::ops
