#include "ops/indexing.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/elementary.h"

namespace gw::ops {
namespace {

void sort_distinct(Axes& axes) {
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end()) {
    fail("axis {} is listed twice", *twice);
  }
}

void expect_blocks(Value x, int64_t block) {
  if (x.rank() != 4) fail("expected an input of rank 4, but got {}", to_string(x.type()));
  if (block < 1) fail("expected a block size of at least 1, but got {}", block);
}

// From the deep tensor's six axes to [batch, channels, height, block, width, block].
Axes spreading(BlockOrder order) {
  return order == BlockOrder::BlocksOutside ? Axes{0, 3, 4, 1, 5, 2} : Axes{0, 1, 4, 2, 5, 3};
}

std::vector<Value> with_indices(std::vector<Value> operands, const std::vector<Value>& indices) {
  Shape shape;
  for (const Value index : indices) shape = broadcast_shapes(shape, index.shape());
  for (const Value index : indices) operands.push_back(broadcast_to(index, shape));
  return operands;
}

}  // namespace

Value positions(Graph& graph, const Shape& shape, int axis) {
  return along_axis(graph.add(Iota{shape[axis]}), axis, static_cast<int>(shape.size()));
}

Value along_axis(Value vector, int axis, int rank) {
  if (vector.rank() != 1) fail("expected a vector, but got {}", to_string(vector.type()));
  Shape shape(rank, 1);
  shape[axis] = vector.size(0);
  return reshape(vector, shape);
}

Value squeeze(Value x, Axes axes) {
  sort_distinct(axes);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& size = x.size(axis);
    if (!std::ranges::binary_search(axes, axis)) {
      shape.push_back(size);
    } else if (size.is_constant() && size != 1) {
      fail("can't remove axis {} of {}, whose size isn't 1", axis, to_string(x.shape()));
    } else {
      x.graph().require({Requirement::Kind::Equal, size, 1});
    }
  }
  return reshape(x, shape);
}

Value unsqueeze(Value x, Axes axes) {
  sort_distinct(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Value move_axis(Value x, int from, int to) {
  Axes perm;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != from) perm.push_back(axis);
  }
  perm.insert(perm.begin() + to, from);
  return transpose(x, perm);
}

Value split_axis(Value x, int axis, const Shape& sizes) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return reshape(x, shape);
}

Value merge_axes(Value x, int first, int count) {
  Shape shape = x.shape();
  const Size merged = product(std::span(shape).subspan(first, count));
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + first + count), merged);
  return reshape(x, shape);
}

Value pick(Value x, int axis, const Size& position) {
  return squeeze(slice(x, axis, position, 1), {axis});
}

Value reverse(Value x, int axis) {
  return x.size(axis) == 1 ? x : slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Value stack(std::vector<Value> values, int axis) {
  for (Value& value : values) {
    if (value.rank() < axis) fail("can't stack {} along axis {}", to_string(value.type()), axis);
    value = unsqueeze(value, {axis});
  }
  return concat(std::move(values), axis);
}

Value repeat_each(Value x, int axis, const Size& times) {
  if (times == 1) return x;
  Shape repeated = x.shape();
  repeated.insert(repeated.begin() + axis + 1, times);
  return merge_axes(broadcast_to(unsqueeze(x, {axis + 1}), repeated), axis, 2);
}

Value spread_out(Value x, int axis, int64_t dilation) {
  if (dilation == 1) return x;
  const Value spaced =
      pad_axis(unsqueeze(x, {axis + 1}), axis + 1, 0, dilation - 1, scalar_like(x, 0));
  return slice(merge_axes(spaced, axis, 2), axis, 0, (x.size(axis) - 1) * dilation + 1);
}

Value tile(Value x, const Shape& repeats) {
  if (repeats.size() != x.rank()) {
    fail("expected a repeat for each axis of {}, but got {}", to_string(x.shape()),
         to_string(repeats));
  }
  Shape single;
  Shape repeated;
  Shape result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      single.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(x.size(axis));
    repeated.push_back(x.size(axis));
    result.push_back(repeats[axis] * x.size(axis));
  }
  return reshape(broadcast_to(reshape(x, single), repeated), result);
}

Value pad(Value x, const Shape& before, const Shape& after, Value fill) {
  Pad grow;
  for (int axis = 0; axis < x.rank(); ++axis) {
    grow.before.push_back(max(before[axis], 0));
    grow.after.push_back(max(after[axis], 0));
  }
  const Shape none(x.rank(), 0);
  Value result = grow == Pad{none, none} ? x : x.graph().add(grow, {x, fill});
  for (int axis = 0; axis < x.rank(); ++axis) {
    result = slice(result, axis, max(-before[axis], 0), x.size(axis) + before[axis] + after[axis]);
  }
  return result;
}

Value pad_axis(Value x, int axis, const Size& before, const Size& after, Value fill) {
  Shape befores(x.rank(), 0);
  Shape afters(x.rank(), 0);
  befores[axis] = before;
  afters[axis] = after;
  return pad(x, befores, afters, fill);
}

Value extend(Value x, const Shape& before, const Shape& after, Border border) {
  Graph& graph = x.graph();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size length = before[axis] + x.size(axis) + after[axis];
    const Size extent = min(before[axis], 0) + x.size(axis) + min(after[axis], 0);
    x = slice(x, axis, -min(before[axis], 0), extent);
    if (length == extent) continue;
    // Only the borders need indices.
    const auto edge = [&](const Size& first, const Size& count) {
      if (border == Border::Edge && provably_at_most(1, count)) {
        Shape shape = x.shape();
        shape[axis] = count;
        return broadcast_to(slice(x, axis, first == extent ? extent - 1 : Size(0), 1), shape);
      }
      const Value place = graph.add(Iota{count}) + size_value(graph, first);
      return take(x, axis,
                  border == Border::Edge      ? clamp_index(place, extent)
                  : border == Border::Reflect ? reflect_index(place, extent, false)
                                              : floor_remainder(place, size_value(graph, extent)));
    };
    const Size added = max(before[axis], 0);
    x = concat({edge(-added, added), x, edge(extent, max(after[axis], 0))}, axis);
  }
  return x;
}

Value triangle(Value x, Value diagonal, bool upper) {
  if (x.rank() < 2) fail("expected matrices, but got {}", to_string(x.type()));
  const Shape matrix = {x.size(-2), x.size(-1)};
  const Value row = positions(x.graph(), matrix, 0);
  const Value offset = positions(x.graph(), matrix, 1) - row;
  const Value kept = upper ? less_equal(diagonal, offset) : less_equal(offset, diagonal);
  return select(kept, x, scalar_like(x, 0));
}

Value steps_within(Value distance, Value step) {
  return select(less(0, distance * sign(step)), (distance - sign(step)) / step + 1,
                scalar_like(step, 0));
}

Value clamp_index(Value index, const Size& extent) {
  return maximum(minimum(index, size_value(index.graph(), extent - 1)), 0);
}

Value reflect_index(Value index, const Size& extent, bool repeat_edge) {
  const Size period = repeat_edge ? extent * 2 : max(extent * 2 - 2, 1);
  const Value phase = floor_remainder(index, size_value(index.graph(), period));
  return minimum(phase, size_value(index.graph(), repeat_edge ? period - 1 : period) - phase);
}

Value gather(Value data, int axis, const std::vector<Value>& indices) {
  return data.graph().add(Gather{axis}, with_indices({data}, indices));
}

Value scatter(Value data, int axis, const std::vector<Value>& indices, Value updates,
              std::optional<Reduction> reduction) {
  return data.graph().add(Scatter{axis, reduction}, with_indices({data, updates}, indices));
}

std::vector<Value> element_indices(Value data, Value indices, int axis) {
  if (data.rank() != indices.rank()) {
    fail("expected data and indices of one rank, but got {} and {}", to_string(data.type()),
         to_string(indices.type()));
  }
  std::vector<Value> all;
  for (int other = 0; other < data.rank(); ++other) {
    all.push_back(other == axis ? indices : positions(data.graph(), indices.shape(), other));
  }
  return all;
}

std::vector<Value> coordinate_indices(Value data, Value indices, int batch_axes) {
  const int last = indices.rank() - 1;
  if (batch_axes < 0 || batch_axes > last || !indices.size(last).is_constant() ||
      indices.size(last) == 0 || indices.size(last).constant() > data.rank() - batch_axes) {
    fail("the indices {} don't hold coordinates in {} after {} batch axes",
         to_string(indices.shape()), to_string(data.shape()), batch_axes);
  }
  Graph& graph = data.graph();
  const Shape points(indices.shape().begin(), indices.shape().end() - 1);
  std::vector<Value> all;
  for (int axis = 0; axis < batch_axes; ++axis) {
    graph.require({Requirement::Kind::Equal, points[axis], data.size(axis)});
    all.push_back(positions(graph, points, axis));
  }
  for (int64_t coordinate = 0; coordinate < indices.size(last).constant(); ++coordinate) {
    all.push_back(pick(indices, last, coordinate));
  }
  return all;
}

Value with_first_coordinate(Value indices) {
  Shape shape = indices.shape();
  shape.back() = 1;
  return broadcast_to(scalar_like(indices, 0), shape);
}

Value gather_elements(Value data, Value indices, int axis) {
  return gather(data, 0, element_indices(data, indices, axis));
}

Value gather_nd(Value data, Value indices, int batch_axes) {
  if (indices.rank() > 0 && indices.size(-1) == 0) {
    return gather_nd(unsqueeze(data, {batch_axes}), with_first_coordinate(indices), batch_axes);
  }
  return gather(data, 0, coordinate_indices(data, indices, batch_axes));
}

Value depth_to_space(Value x, int64_t block, BlockOrder order) {
  expect_blocks(x, block);
  const Size channels = floor_div(x.size(1), Size(block) * block);
  Shape split = {x.size(0), block, block, x.size(2), x.size(3)};
  split.insert(split.begin() + (order == BlockOrder::BlocksOutside ? 3 : 1), channels);
  return reshape(transpose(reshape(x, split), spreading(order)),
                 {x.size(0), channels, x.size(2) * block, x.size(3) * block});
}

Value space_to_depth(Value x, int64_t block, BlockOrder order) {
  expect_blocks(x, block);
  const Size height = floor_div(x.size(2), block);
  const Size width = floor_div(x.size(3), block);
  const Value split = reshape(x, {x.size(0), x.size(1), height, block, width, block});
  return reshape(transpose(split, inverse(spreading(order))),
                 {x.size(0), x.size(1) * block * block, height, width});
}

}  // namespace gw::ops
