#include "ops/unpooling.h"

#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// Each place along axes `outer` and `inner` of a shape: outer * stride + inner * dilation.
Value window_places(Graph& graph, const Shape& shape, int outer, int inner, int64_t stride,
                    int64_t dilation) {
  return positions(graph, shape, outer) * size_value(graph, stride) +
         positions(graph, shape, inner) * size_value(graph, dilation);
}

// How many blocks overlap along an axis, if that is known.
std::optional<int64_t> overlap_along(const Blocks& blocks, int axis) {
  if (!blocks.block[axis].is_constant()) return std::nullopt;
  const int64_t taps = blocks.block[axis].constant();
  const int64_t stride = blocks.strides[axis];
  return stride == 1 ? taps : ceil_divide((taps - 1) * blocks.dilations[axis] + 1, stride);
}

// With few overlaps, each pixel adds up what lands on it, which needs no indices.
bool has_few_overlaps(const Blocks& blocks) {
  constexpr int64_t most_terms = 49;
  int64_t terms = 1;
  for (int axis = 0; axis < std::ssize(blocks.block); ++axis) {
    const int64_t overlap = overlap_along(blocks, axis).value_or(0);
    if (overlap < 1 || overlap > most_terms / terms) return false;
    terms *= overlap;
  }
  return true;
}

// From [batch, channels, block..., positions...] to the padded image, by sums of shifted slices.
Value add_overlaps(Value x, const Blocks& blocks, const Shape& padded) {
  const int spatial = static_cast<int>(blocks.block.size());
  const Value zero = scalar_like(x, 0);
  for (int axis = 0; axis < spatial; ++axis) {
    // The taps of earlier axes have gone, so this axis's come first.
    const int along = 2 + spatial;
    const int64_t stride = blocks.strides[axis];
    const int64_t terms = overlap_along(blocks, axis).value();
    if (stride > 1) x = spread_out(x, 2, blocks.dilations[axis]);
    x = pad_axis(x, 2, 0, terms * stride - x.size(2), zero);
    const Size room = ceil_div(padded[axis + 2], stride) - x.size(along);
    Value sum;
    for (int64_t term = 0; term < terms; ++term) {
      const int64_t shift = stride == 1 ? term * blocks.dilations[axis] : term;
      const Value part =
          pad_axis(slice(x, 2, term * stride, stride), along, shift, room - shift, zero);
      sum = sum ? sum + part : part;
    }
    x = merge_axes(move_axis(sum, 2, along), along - 1, 2);
  }
  return x;
}

Value scatter_blocks(Value x, const Blocks& blocks, const Shape& padded) {
  const int spatial = static_cast<int>(blocks.block.size());
  const Shape taps(x.shape().begin() + 2, x.shape().end());
  std::vector<Value> indices;
  for (int axis = 0; axis < spatial; ++axis) {
    indices.push_back(window_places(x.graph(), taps, spatial + axis, axis, blocks.strides[axis],
                                    blocks.dilations[axis]));
  }
  return scatter(broadcast_to(scalar_like(x, 0), padded), 2, indices, x, Reduction::Sum);
}

}  // namespace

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
  columns = reshape(columns, split);
  Value image = has_few_overlaps(blocks) && compute_type(columns.dtype()) == columns.dtype() &&
                        columns.dtype() != DType::Bool
                    ? add_overlaps(columns, blocks, padded)
                    : scatter_blocks(columns, blocks, padded);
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
