// Operators that give the same elements another shape or order, or repeat them.
#include <algorithm>

#include "base/error.h"
#include "import/common/views.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

// An entry that is known only at run time has its 0 or -1 worked out there.
Shape stated_shape(OnnxNode& node, bool zero_copies) {
  const Value x = node.input(0);
  if (node.known().sizes(node.input(1))) return node.sizes(1);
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
  Shape shape;
  for (size_t axis = 0; axis < entries.size(); ++axis) {
    const Value found = ops::select(ops::equal(entries[axis], -1), open, entries[axis]);
    shape.push_back(node.symbols().read(node.known().sizes(stated[axis]) ? stated[axis] : found));
  }
  return shape;
}

Value reshape_to(OnnxNode& node) {
  const Value x = node.input(0);
  const bool zero_copies = !node.flag("allowzero");
  const Shape stated = stated_shape(node, zero_copies);
  Shape shape = stated;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || !zero_copies) continue;
    if (axis >= x.rank()) fail("can't reshape {} to {}", to_string(x.shape()), to_string(stated));
    shape[axis] = x.size(axis);
  }
  return reshape_open(x, shape);
}

Value flatten(OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x.rank(), 1);
  const std::span<const Size> sizes = x.shape();
  return reshape(x, {product(sizes.first(axis)), product(sizes.subspan(axis))});
}

Value squeeze(OnnxNode& node) {
  const Value x = node.input(0);
  if (const auto axes = node.integers(1, "axes")) return ops::squeeze(x, to_axes(*axes, x.rank()));
  return squeeze_units(x, node.guesses());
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
