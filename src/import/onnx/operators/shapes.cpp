// Operators that give the same elements another shape or order, or repeat them.
#include <algorithm>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// An entry of 0 stands for the input's size. A formula for that would hide what the entry is from
// all later sizes, so it is assumed not to happen.
Size with_zero_copied(OnnxNode& node, const Size& entry, int axis) {
  const Value x = node.input(0);
  if (entry == 0 && axis >= x.rank())
    fail("can't reshape {} with a 0 for axis {}", to_string(x.shape()), axis);
  if (axis >= x.rank() || (entry.is_constant() && entry != 0)) return entry;
  const Size& own = x.size(axis);
  if (entry == 0 || entry == own) return own;
  // The entry can't be 0, or only when the input's size is too.
  if (provably_at_most(1, entry) || provably_at_most(own, entry) || exact_div(own, entry))
    return entry;
  const Question is_copied{
      .topic = fmt::format("entry {}", axis),
      .size = min(is_at_most(entry, 0), is_at_most(1, own)),
      .candidates = {0},
      .words =
          yes_or_no(fmt::format("entry {} of the shape is 0, which copies a size", axis),
                    fmt::format("entry {} of the shape isn't 0, which would copy a size", axis)),
      .changes_rank = false};
  return node.guesses().answer(node.graph(), is_copied) != 0 ? own : entry;
}

// An entry that is known only at run time has its 0 or -1 worked out there.
Shape stated_shape(OnnxNode& node, bool zero_copies) {
  const Value x = node.input(0);
  const auto meaning = [&](const Size& entry, size_t axis) {
    return zero_copies ? with_zero_copied(node, entry, static_cast<int>(axis)) : entry;
  };
  Shape shape;
  if (node.known().sizes(node.input(1))) {
    for (const Size& entry : node.sizes(1)) shape.push_back(meaning(entry, shape.size()));
    return shape;
  }
  Graph& graph = node.graph();
  const std::vector<Value> stated = node.elements(cast(node.input(1), DType::I64));
  std::vector<Value> entries = stated;
  Value others = ops::size_value(graph, 1);
  for (int axis = 0; axis < std::ssize(entries); ++axis) {
    Value& entry = entries[axis];
    if (zero_copies && axis < x.rank()) {
      entry = ops::select(ops::equal(entry, 0), ops::size_value(graph, x.size(axis)), entry);
    }
    others = others * ops::abs(entry);
  }
  const Value open = ops::size_value(graph, x.count()) / others;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    const std::optional<Shape> known = node.known().sizes(stated[axis]);
    shape.push_back(known ? meaning(known->front(), axis)
                          : node.symbols().read(
                                ops::select(ops::equal(entries[axis], -1), open, entries[axis])));
  }
  return shape;
}

Value reshape_to(OnnxNode& node) {
  return reshape_open(node.input(0), stated_shape(node, !node.flag("allowzero")));
}

Value flatten(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x.rank(), 1);
  const std::span<const Size> sizes = x.shape();
  return reshape(x, {product(sizes.first(axis)), product(sizes.subspan(axis))});
}

Value squeeze(OnnxNode& node) {
  const Value x = node.input(0);
  const Dims axes = node.integers(1, "axes").value_or(Dims());
  return axes.empty() ? squeeze_units(x, node.guesses()) : ops::squeeze(x, to_axes(axes, x.rank()));
}

Value unsqueeze(OnnxNode& node) {
  const Value x = node.input(0);
  const std::optional<Dims> axes = node.integers(1, "axes");
  if (!axes) fail("the axes are missing");
  return ops::unsqueeze(x, to_axes(*axes, x.rank() + static_cast<int>(axes->size())));
}

Value permute(OnnxNode& node) {
  const Value x = node.input(0);
  if (node.has("perm")) return transpose(x, to_axes(node.integers("perm"), x.rank()));
  Axes reversed = axis_range(0, x.rank());
  std::ranges::reverse(reversed);
  return transpose(x, reversed);
}

Value expand(OnnxNode& node) {
  const Value x = node.input(0);
  const Shape stated = node.sizes(1);
  const Shape shape = broadcast_shapes(x.shape(), stated);
  for (size_t back = 1; back <= stated.size(); ++back) {
    node.graph().require({Requirement::Kind::BroadcastsTo, stated[stated.size() - back],
                          shape[shape.size() - back]});
  }
  return broadcast_to(x, shape);
}

Value tile(OnnxNode& node) { return ops::tile(node.input(0), node.sizes(1)); }

ops::BlockOrder block_order(OnnxNode& node) {
  return node.choice("mode", {"DCR", "CRD"}) == "DCR" ? ops::BlockOrder::BlocksOutside
                                                      : ops::BlockOrder::BlocksInside;
}

Value depth_to_space(OnnxNode& node) {
  return ops::depth_to_space(node.input(0), node.integer("blocksize"), block_order(node));
}

Value space_to_depth(OnnxNode& node) {
  return ops::space_to_depth(node.input(0), node.integer("blocksize"), block_order(node));
}

}  // namespace

Operators shape_operators() {
  return {
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Reshape", reshape_to},
      {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", permute},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace gw::onnx
