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

Value all_positions(Graph& graph, const Shape& shape, int axis) {
  return broadcast_to(positions(graph, shape, axis), shape);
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

Value triangle(Value x, Value diagonal, bool upper) {
  if (x.rank() < 2) fail("expected matrices, but got {}", to_string(x.type()));
  const Shape matrix = {x.size(-2), x.size(-1)};
  const Value row = positions(x.graph(), matrix, 0);
  const Value offset = positions(x.graph(), matrix, 1) - row;
  const Value kept = upper ? less_equal(diagonal, offset) : less_equal(offset, diagonal);
  return select(kept, x, scalar_like(x, 0));
}

Value gather_elements(Value data, Value indices, int axis) {
  if (data.rank() != indices.rank()) {
    fail("expected data and indices of one rank, but got {} and {}", to_string(data.type()),
         to_string(indices.type()));
  }
  std::vector<Value> operands = {data};
  for (int other = 0; other < data.rank(); ++other) {
    operands.push_back(other == axis ? indices
                                     : all_positions(data.graph(), indices.shape(), other));
  }
  return data.graph().add(Gather{0}, operands);
}

Value gather_nd(Value data, Value indices, int batch_axes) {
  const int last = indices.rank() - 1;
  if (batch_axes < 0 || batch_axes > last || !indices.size(last).is_constant() ||
      indices.size(last) == 0 || indices.size(last).constant() > data.rank() - batch_axes) {
    fail("the indices {} don't hold coordinates in {} after {} batch axes",
         to_string(indices.shape()), to_string(data.shape()), batch_axes);
  }
  Graph& graph = data.graph();
  const Shape points(indices.shape().begin(), indices.shape().end() - 1);
  std::vector<Value> operands = {data};
  for (int axis = 0; axis < batch_axes; ++axis) {
    graph.require({Requirement::Kind::Equal, points[axis], data.size(axis)});
    operands.push_back(all_positions(graph, points, axis));
  }
  for (int64_t coordinate = 0; coordinate < indices.size(last).constant(); ++coordinate) {
    operands.push_back(reshape(slice(indices, last, coordinate, 1), points));
  }
  return graph.add(Gather{0}, operands);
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
