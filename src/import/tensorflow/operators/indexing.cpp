// Operators that cut, join, pad and pick.
#include "ops/indexing.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "import/common/views.h"
#include "import/tensorflow/operators.h"
#include "ops/elementary.h"

namespace gw::tensorflow {
namespace {

// Each output is a node, so a count from the file must not be taken on trust.
constexpr int64_t most_outputs = 1 << 16;

int64_t output_count(TfNode& node, std::string_view attribute) {
  const int64_t count = node.integer(attribute);
  if (count < 1 || count > most_outputs) {
    fail("expected {} to be from 1 to {}, but got {}", attribute, most_outputs, count);
  }
  return count;
}

// Entry i of the inputs and bit i of each mask spell the i-th part of a Python subscript.
Value strided_slice(TfNode& node) {
  const Dims steps = node.constants(3);
  const int count = static_cast<int>(steps.size());
  if (count > 32) fail("expected at most 32 strides, but got {}", count);
  const Shape starts = node.sizes(1, count);
  const Shape ends = node.sizes(2, count);
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(node.integer(name, 0)) & ((uint64_t{1} << count) - 1);
  };
  const uint64_t open_starts = mask("begin_mask");
  const uint64_t open_ends = mask("end_mask");
  const uint64_t ellipsis = mask("ellipsis_mask");
  const uint64_t new_axes = mask("new_axis_mask") & ~ellipsis;
  const uint64_t indices = mask("shrink_axis_mask");
  if (std::popcount(ellipsis) > 1) fail("a slice can't have more than one ellipsis");

  Value x = node.input(0);
  const int named_axes = count - std::popcount(ellipsis | new_axes);
  expect_rank_at_least(x, named_axes);
  const int other_axes = x.rank() - named_axes;
  for (int i = 0, axis = 0; i < count; ++i) {
    const auto is_in = [&](uint64_t bits) { return (bits >> i & 1) != 0; };
    if (is_in(ellipsis)) {
      axis += other_axes;
    } else if (is_in(new_axes)) {
      x = ops::unsqueeze(x, {axis++});
    } else if (is_in(indices)) {
      x = slice_at(x, axis, starts[i]);
    } else {
      const int64_t far = steps[i] > 0 ? unbounded : -unbounded;
      x = slice_between(x, axis++, is_in(open_starts) ? -far : starts[i],
                        is_in(open_ends) ? far : ends[i], steps[i]);
    }
  }
  return x;
}

Value plain_slice(TfNode& node) {
  Value x = node.input(0);
  const Shape starts = node.sizes(1, x.rank());
  const Shape lengths = node.sizes(2, x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size rest = x.size(axis) - starts[axis];
    x = slice(x, axis, starts[axis], lengths[axis] == -1 ? rest : lengths[axis]);
  }
  return x;
}

Value reverse(TfNode& node) {
  Value x = node.input(0);
  for (const int axis : to_axes(node.constants(1), x.rank())) {
    x = ops::reverse(x, axis);
  }
  return x;
}

std::vector<Value> split_evenly(TfNode& node) {
  const Value x = node.input(1);
  const int axis = node.axis_input(0, x.rank());
  const int64_t count = output_count(node, "num_split");
  return split_into(x, axis, Shape(count, floor_div(x.size(axis), count)));
}

// One length may be -1, which stands for what the others leave.
std::vector<Value> split_by_lengths(TfNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis_input(2, x.rank());
  Shape lengths = node.sizes(1, output_count(node, "num_split"));
  if (const auto open = std::find(lengths.begin(), lengths.end(), -1); open != lengths.end()) {
    *open = 0;
    Size rest = x.size(axis);
    for (const Size& length : lengths) rest -= length;
    *open = rest;
  }
  return split_into(x, axis, lengths);
}

std::vector<Value> unpack(TfNode& node) {
  const Value x = node.input(0);
  const int axis = to_axis(node.integer("axis", 0), x.rank());
  std::vector<Value> parts = split_into(x, axis, Shape(output_count(node, "num"), 1));
  for (Value& part : parts) part = ops::squeeze(part, {axis});
  return parts;
}

Value pack(TfNode& node) {
  return ops::stack(node.all_inputs(), to_axis(node.integer("axis", 0), node.input(0).rank() + 1));
}

Operator join(bool has_axis_first) {
  return [has_axis_first](TfNode& node) {
    std::vector<Value> parts = node.all_inputs();
    const int rank = node.input(has_axis_first ? 1 : 0).rank();
    const size_t position = has_axis_first ? 0 : parts.size() - 1;
    parts.erase(parts.begin() + static_cast<ptrdiff_t>(position));
    return concat(parts, node.axis_input(position, rank));
  };
}

Pad padding(TfNode& node) {
  const Shape amounts = node.sizes(1, 2 * node.input(0).shape().size());
  Pad pad;
  for (size_t i = 0; i < amounts.size(); ++i) {
    (i % 2 == 0 ? pad.before : pad.after).push_back(amounts[i]);
  }
  return pad;
}

Value pad_with_zeros(TfNode& node) {
  return node.graph().add(padding(node), {node.input(0), scalar_like(node.input(0), 0)});
}

Value pad_with_value(TfNode& node) {
  return node.graph().add(padding(node), {node.input(0), node.scalar_input(2)});
}

Value pad_with_mirrors(TfNode& node) {
  const int skipped = node.choice("mode", {"REFLECT", "SYMMETRIC"}) == "REFLECT" ? 1 : 0;
  const auto [before, after] = padding(node);
  Value x = node.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::vector<Value> parts;
    if (before[axis] != 0) {
      parts.push_back(slice(x, axis, before[axis] - 1 + skipped, before[axis], -1));
    }
    parts.push_back(x);
    if (after[axis] != 0)
      parts.push_back(slice(x, axis, x.size(axis) - 1 - skipped, after[axis], -1));
    x = concat(parts, axis);
  }
  return x;
}

// The leading `batch_axes` of the data and of the indices go in step.
Value gather_batches(Value data, Value indices, int axis, int batch_axes) {
  Graph& graph = data.graph();
  for (int batch = 0; batch < batch_axes; ++batch) {
    graph.require({Requirement::Kind::Equal, indices.size(batch), data.size(batch)});
  }
  Shape points(data.shape().begin(), data.shape().begin() + axis);
  points.insert(points.end(), indices.shape().begin() + batch_axes, indices.shape().end());
  std::vector<Value> coordinates(axis);
  for (int outer = 0; outer < axis; ++outer)
    coordinates[outer] = ops::positions(graph, points, outer);
  coordinates.push_back(ops::unsqueeze(indices, axis_range(batch_axes, axis)));
  return ops::gather(data, 0, coordinates);
}

Value gather_along(TfNode& node, int axis) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  const int64_t stated = node.integer("batch_dims", 0);
  const int64_t batch_axes = stated < 0 ? stated + indices.rank() : stated;
  if (batch_axes < 0 || batch_axes > std::min(axis, indices.rank())) {
    fail("batch_dims = {} doesn't suit axis {} and indices of rank {}", stated, axis,
         indices.rank());
  }
  if (batch_axes > 0) return gather_batches(data, indices, axis, static_cast<int>(batch_axes));
  return node.graph().add(Gather{axis}, {data, indices});
}

Value gather_rows(TfNode& node) { return gather_along(node, 0); }

Value gather(TfNode& node) { return gather_along(node, node.axis_input(2, node.input(0).rank())); }

Value gather_nd(TfNode& node) {
  node.choice("bad_indices_policy", {"", "DEFAULT", "ERROR"});
  return ops::gather_nd(node.input(0), node.input(1), 0);
}

// A negative width keeps that whole triangle.
Value band(TfNode& node) {
  Value x = node.input(0);
  expect_rank_at_least(x, 2);
  for (const bool upper : {true, false}) {
    const Size width = node.sizes(upper ? 1 : 2, 1)[0];
    if (provably_at_most(width, -1)) continue;
    const Size reach = width + is_at_most(width, -1) * (x.size(-2) + x.size(-1) - width);
    x = ops::triangle(x, ops::size_value(node.graph(), upper ? -reach : reach), upper);
  }
  return x;
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Concat", join(true)},
      {"ConcatV2", join(false)},
      {"Gather", gather_rows},
      {"GatherNd", gather_nd},
      {"GatherV2", gather},
      {"MatrixBandPart", band},
      {"MirrorPad", pad_with_mirrors},
      {"Pack", pack},
      {"Pad", pad_with_zeros},
      {"PadV2", pad_with_value},
      {"ReverseV2", reverse},
      {"Slice", plain_slice},
      {"Split", split_evenly},
      {"SplitV", split_by_lengths},
      {"StridedSlice", strided_slice},
      {"Unpack", unpack},
  };
}

}  // namespace gw::tensorflow
