// Rules for reshapes, transposes and broadcasts.
#include <algorithm>

#include "graph/builder.h"
#include "passes/permute.h"
#include "passes/rules.h"

namespace gw::passes {
namespace {

// A reshape, broadcast or transpose of x that changes nothing -> x
std::optional<Value> drop_idle_view(Value value) {
  const auto* order = value.as<Transpose>();
  const bool is_idle = order ? std::ranges::is_sorted(order->perm)
                             : (value.as<Reshape>() || value.as<Broadcast>()) &&
                                   value.shape() == value.operand(0).shape();
  if (!is_idle) return std::nullopt;
  return value.operand(0);
}

// reshape(reshape(x)) -> reshape(x)
std::optional<Value> merge_reshapes(Value value) {
  if (!value.as<Reshape>() || !value.operand(0).as<Reshape>()) return std::nullopt;
  return reshape(value.operand(0).operand(0), value.shape());
}

// transpose(transpose(x)) -> transpose(x)
std::optional<Value> merge_transposes(Value value) {
  const auto* outer = value.as<Transpose>();
  const auto* inner = outer ? value.operand(0).as<Transpose>() : nullptr;
  if (!inner) return std::nullopt;
  return transpose(value.operand(0).operand(0), permuted(inner->perm, outer->perm));
}

// broadcast(broadcast(x)) -> broadcast(x)
std::optional<Value> merge_broadcasts(Value value) {
  if (!value.as<Broadcast>() || !value.operand(0).as<Broadcast>()) return std::nullopt;
  return broadcast_to(value.operand(0).operand(0), value.shape());
}

// transpose(broadcast(x)) -> broadcast(transpose(x))
std::optional<Value> transpose_inside_broadcast(Value value, const Context& context) {
  const auto* order = value.as<Transpose>();
  if (!order || !value.operand(0).as<Broadcast>()) return std::nullopt;
  if (context.is_channels_last(value.operand(0))) return std::nullopt;  // That one is sinking.
  return broadcast_to(transpose(value.operand(0).operand(0), order->perm), value.shape());
}

// The sizes that broadcast to `to` as `source` does to `from`, where `to` reshapes `from`. There
// are none if the reshape mixes repeated axes with others.
std::optional<Shape> reshaped_source(std::span<const Size> source, std::span<const Size> from,
                                     std::span<const Size> to) {
  Shape result;
  // Takes the shortest groups of axes, one from each side, that hold equally many elements.
  for (size_t taken = 1; taken <= from.size(); ++taken) {
    const Size count = product(from.first(taken));
    size_t given = 0;
    while (given <= to.size() && product(to.first(given)) != count) ++given;
    if (given > to.size()) continue;

    const Size source_count = product(source.first(taken));
    const bool is_whole = source_count == count;
    // One axis that may or may not repeat at run time can still move as it is.
    const bool is_one_axis = taken == 1 && given > 0 && to[given - 1] == count;
    if (!is_whole && source_count != 1 && !is_one_axis) return std::nullopt;
    for (const Size& size : to.first(given)) result.push_back(is_whole ? size : 1);
    if (is_one_axis) result.back() = source_count;
    source = source.subspan(taken);
    from = from.subspan(taken);
    to = to.subspan(given);
    taken = 0;
  }
  if (!from.empty() || product(to) != 1) return std::nullopt;
  result.insert(result.end(), to.size(), 1);
  return result;
}

// reshape(broadcast(x)) -> broadcast(reshape(x))
std::optional<Value> reshape_inside_broadcast(Value value) {
  if (!value.as<Reshape>() || !value.operand(0).as<Broadcast>()) return std::nullopt;
  const Value source = value.operand(0).operand(0);
  if (value.count() == 0) return std::nullopt;  // Counts don't pair up the axes of an empty value.
  const std::optional<Shape> shape =
      source.count() == 1
          ? Shape(value.rank(), 1)
          : reshaped_source(source.shape(), value.operand(0).shape(), value.shape());
  if (!shape) return std::nullopt;
  return broadcast_to(reshape(source, *shape), value.shape());
}

// slice(broadcast(x)) -> broadcast(slice(x))
std::optional<Value> slice_inside_broadcast(Value value) {
  if (!value.as<Slice>() || !value.operand(0).as<Broadcast>()) return std::nullopt;
  const Value source = value.operand(0).operand(0);
  Slice inner = *value.as<Slice>();
  for (int axis = 0; axis < value.rank(); ++axis) {
    const Size& extent = value.operand(0).size(axis);
    if (source.size(axis) == extent) continue;
    const bool is_whole =
        inner.starts[axis] == 0 && inner.steps[axis] == 1 && inner.shape[axis] == extent;
    if (source.size(axis) != 1 && !is_whole) return std::nullopt;  // It may or may not repeat.
    inner.starts[axis] = 0;
    inner.shape[axis] = source.size(axis);
    inner.steps[axis] = 1;
  }
  return broadcast_to(value.graph().add(inner, {source}), value.shape());
}

// f(broadcast(x), broadcast(y)) -> broadcast(f(x, y))
std::optional<Value> pointwise_inside_broadcast(Value value) {
  if (!value.as<Pointwise>()) return std::nullopt;
  Shape shape(value.rank(), 1);
  for (const Value operand : value.operands()) {
    if (!operand.as<Broadcast>()) return std::nullopt;
    for (int axis = 0; axis < value.rank(); ++axis) {
      const Size& size = operand.operand(0).size(axis);
      if (size != 1 && size != shape[axis])
        shape[axis] = shape[axis] == 1 ? size : value.size(axis);
    }
  }
  if (shape == value.shape()) return std::nullopt;
  std::vector<Value> operands;
  for (const Value operand : value.operands()) {
    operands.push_back(broadcast_to(operand.operand(0), shape));
  }
  return broadcast_to(value.graph().add(value.op(), operands), value.shape());
}

}  // namespace

// transpose(x: [n, 1, 1, c]) -> reshape(x)
std::optional<Value> transpose_to_reshape(Value value) {
  const auto* order = value.as<Transpose>();
  if (!order) return std::nullopt;
  Axes moved = order->perm;
  std::erase_if(moved, [&](int axis) { return value.operand(0).size(axis) == 1; });
  if (!std::ranges::is_sorted(moved)) return std::nullopt;
  return reshape(value.operand(0), value.shape());
}

std::vector<Rule> view_rules() {
  return {drop_idle_view,
          merge_reshapes,
          merge_transposes,
          merge_broadcasts,
          transpose_inside_broadcast,
          reshape_inside_broadcast,
          slice_inside_broadcast,
          pointwise_inside_broadcast};
}

}  // namespace gw::passes
