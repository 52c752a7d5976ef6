// Operators that give the same elements another shape or order, or repeat them.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "import/common/views.h"
#include "import/tensorflow/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"
#include "ops/windows.h"

namespace gw::tensorflow {
namespace {

Value reshape_to(TfNode& node) { return reshape_open(node.input(0), node.sizes(1)); }

Value squeeze(TfNode& node) {
  const Value x = node.input(0);
  const Dims axes = node.integers("squeeze_dims", Dims());
  return axes.empty() ? squeeze_units(x, node.guesses()) : ops::squeeze(x, to_axes(axes, x.rank()));
}

Value expand_dims(TfNode& node) {
  const Value x = node.input(0);
  return ops::unsqueeze(x, {node.axis_input(1, x.rank() + 1)});
}

Value permute(TfNode& node) {
  const Value x = node.input(0);
  return transpose(x, to_axes(node.constants(1), x.rank()));
}

Value broadcast(TfNode& node) { return broadcast_to(node.input(0), node.sizes(1)); }

Value tile(TfNode& node) { return ops::tile(node.input(0), node.sizes(1)); }

Operator moving_blocks(Value (*move)(Value, int64_t, ops::BlockOrder)) {
  return [move](TfNode& node) {
    const bool is_first = node.has_channels_first();
    const Value x = is_first ? node.input(0) : ops::to_channels_first(node.input(0));
    const Value moved = move(x, node.integer("block_size"), ops::BlockOrder::BlocksOutside);
    return is_first ? moved : ops::to_channels_last(moved);
  };
}

// What SpaceToBatchND and BatchToSpaceND share. Dilated convolutions are often written with them.
struct Blocks {
  Dims sizes;    // For the axes from 1 on.
  Shape before;  // The padding or cropping, for every axis.
  Shape after;
  // From [batch, rows, block, columns, block, rest...] to
  // [block, block, batch, rows, columns, rest...].
  Axes to_batch;
};

Blocks read_blocks(TfNode& node) {
  const int rank = node.input(0).rank();
  Blocks blocks{node.constants(1), Shape(rank, 0), Shape(rank, 0)};
  const int count = static_cast<int>(blocks.sizes.size());
  expect_rank_at_least(node.input(0), count + 1);
  if (std::ranges::any_of(blocks.sizes, [](int64_t size) { return size < 1; })) {
    fail("expected block sizes of at least 1, but got [{}]", fmt::join(blocks.sizes, ", "));
  }
  const Shape amounts = node.sizes(2, 2 * blocks.sizes.size());
  blocks.to_batch = axis_range(0, rank + count);
  blocks.to_batch[count] = 0;
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    blocks.before[i + 1] = amounts[2 * i];
    blocks.after[i + 1] = amounts[2 * i + 1];
    blocks.to_batch[i] = static_cast<int>(2 * i + 2);
    blocks.to_batch[count + 1 + i] = static_cast<int>(2 * i + 1);
  }
  return blocks;
}

Value space_to_batch(TfNode& node) {
  const Blocks blocks = read_blocks(node);
  const Value x =
      ops::pad(node.input(0), blocks.before, blocks.after, scalar_like(node.input(0), 0));
  Shape split = {x.size(0)};
  Shape result = x.shape();
  for (int axis = 1; axis < x.rank(); ++axis) {
    const bool has_block = axis <= blocks.sizes.size();
    const int64_t block = has_block ? blocks.sizes[axis - 1] : 1;
    result[0] *= block;
    result[axis] = floor_div(x.size(axis), block);
    split.push_back(result[axis]);
    if (has_block) split.emplace_back(block);
  }
  return reshape(transpose(reshape(x, split), blocks.to_batch), result);
}

Value batch_to_space(TfNode& node) {
  const Blocks blocks = read_blocks(node);
  const Value x = node.input(0);
  Shape split = to_shape(blocks.sizes);
  Shape merged = x.shape();
  merged[0] = floor_div(x.size(0), product(split));
  split.insert(split.end(), merged.begin(), merged.end());
  for (size_t i = 0; i < blocks.sizes.size(); ++i) merged[i + 1] *= blocks.sizes[i];
  Value result = reshape(transpose(reshape(x, split), inverse(blocks.to_batch)), merged);
  for (int axis = 1; axis < x.rank(); ++axis) {
    const Size& start = blocks.before[axis];
    result = slice(result, axis, start, merged[axis] - start - blocks.after[axis]);
  }
  return result;
}

}  // namespace

Operators shape_operators() {
  return {
      {"BatchToSpaceND", batch_to_space},
      {"BroadcastTo", broadcast},
      {"DepthToSpace", moving_blocks(ops::depth_to_space)},
      {"ExpandDims", expand_dims},
      {"Reshape", reshape_to},
      {"SpaceToBatchND", space_to_batch},
      {"SpaceToDepth", moving_blocks(ops::space_to_depth)},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", permute},
  };
}

}  // namespace gw::tensorflow
