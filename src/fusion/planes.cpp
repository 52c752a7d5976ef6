#include "fusion/planes.h"

#include <algorithm>

#include "fusion/cost.h"
#include "fusion/group.h"

namespace gw {
namespace {

// With no more in a group, lanes along the filters are half idle.
constexpr int64_t most_filters = 8;
// A shorter line fills too little of a vector.
constexpr int64_t shortest_line = 12;
// Joining lines makes up for that, but not with the padding of a third axis between them, or for
// integers, which have no multiply-add.
constexpr int64_t shortest_joined_line = 7;

// The last axis that isn't of size 1, or -1.
int lane_axis(Value value) {
  int axis = value.rank() - 1;
  while (axis >= 0 && value.size(axis) == 1) --axis;
  return axis;
}

Value under_cheap_steps(Value value) {
  while (value.is(Fn::Cast) || value.as<Pad>() || value.as<Slice>()) value = value.operand(0);
  return value;
}

bool is_crosswise(const Formula& formula, const Size& offset) {
  const std::optional<Size> stride = stride_along(offset, formula.coordinates.back().back().index);
  return !stride || std::abs(typical_value(*stride)) > 1;
}

}  // namespace

bool moves_lanes(Value value) {
  const auto* order = value.as<Transpose>();
  const int axis = order ? lane_axis(value) : -1;
  return axis >= 0 && order->perm[axis] != lane_axis(value.operand(0));
}

bool lies_in_planes(Value image) { return image.size(-1) == 1 || moves_lanes(image); }

bool can_run_on_planes(Value anchor) {
  const auto* conv = anchor.as<Conv>();
  if (!conv) return anchor.as<Window>() != nullptr;
  const Value weights = anchor.operand(1);
  if (!is_static(weights.shape()) || weights.count() == 0 ||
      !anchor.operand(0).size(-1).is_constant())
    return false;
  if (weights.size(-1).constant() <= most_filters * conv->groups) return true;

  // The deeper the sums, the less the transposing matters beside them.
  if (!viewed(weights).as<Constant>() || !is_float(weights.dtype())) return false;
  const int64_t depth = weights.count().constant() / weights.size(-1).constant();
  const auto [input, line_axis] = with_long_lines(anchor, conv->geometry);
  const Size& length = input.output_shape.end()[-2];
  const bool is_one_line = line_axis == 1;
  const bool fills_vectors = length.is_constant()
                                 ? length.constant() >= 0.85 * round_up(length, 16).constant()
                                 : is_one_line;
  const bool slides = element_count(conv->geometry.window) > 1;
  return depth <= (!fills_vectors ? 32 : !is_one_line ? 96 : slides ? 192 : 1024);
}

bool prefers_planes(Value anchor) {
  if (provably_at_most(anchor.size(-1), few_channels)) return true;
  if (!can_run_on_planes(anchor) || !lies_in_planes(under_cheap_steps(anchor.operand(0))))
    return false;
  const auto* conv = anchor.as<Conv>();
  const Geometry& geometry = conv ? conv->geometry : anchor.as<Window>()->geometry;
  const SlidingInput lines = with_long_lines(anchor, geometry).first;
  // Pooling does little beside reading, so it would pay most for transposing its input.
  return estimate((conv ? lines.output_shape : lines.input_shape).end()[-2]) >=
         (is_float(anchor.dtype()) && geometry.rank() == 2 ? shortest_joined_line : shortest_line);
}

bool loads_crosswise(const Formula& formula) {
  return std::ranges::any_of(formula.exprs, [&](const Expr& expr) {
    return expr.as<Load>() && is_crosswise(formula, expr.as<Load>()->offset);
  });
}

bool may_write_planes(Value anchor, const Formula& epilogue) {
  return provably_at_most(anchor.size(-1), most_filters) ||
         std::ranges::any_of(epilogue.stores, [&](const Store& store) {
           return is_crosswise(epilogue, store.offset);
         });
}

std::pair<SlidingInput, int> with_long_lines(Value anchor, const Geometry& geometry) {
  SlidingInput input{geometry, anchor.operand(0).shape(), anchor.shape()};
  Geometry& own = input.geometry;
  const auto reshape = [&](const auto& change) {
    for (Dims* dims : {&own.window, &own.strides, &own.dilations}) change(*dims, 0, 1);
    for (Shape* padding : {&own.before, &own.after}) change(*padding, 0, 0);
    for (Shape* shape : {&input.input_shape, &input.output_shape}) change(*shape, 1, 1);
  };
  const auto is_still = [&](int axis) {
    return own.window[axis] == 1 && own.before[axis] == 0 && own.after[axis] == 0 &&
           (own.strides[axis] == 1 || input.input_shape[axis + 1] == 1);
  };
  while (own.rank() > 1 && is_still(own.rank() - 1) &&
         (input.input_shape.end()[-2] == 1 ||
          (is_still(own.rank() - 2) && own.strides[own.rank() - 2] == 1))) {
    for (Shape* shape : {&input.input_shape, &input.output_shape})
      shape->end()[-3] *= shape->end()[-2];
    reshape([](auto& sizes, int margin, int) { sizes.erase(sizes.end() - 1 - margin); });
  }
  const int line_axis = own.rank();
  if (own.rank() == 1)
    reshape([](auto& sizes, int margin, int size) { sizes.insert(sizes.begin() + margin, size); });
  return {std::move(input), line_axis};
}

std::set<Value> gathered_transposes(const Graph& graph) {
  std::set<Value> found;
  for (const Value value : graph.values()) {
    const auto* gather = value.as<Gather>();
    if (!gather) continue;
    const Value data = value.operand(0);
    const Value view = under_cheap_steps(data);
    const bool picks_pixels = gather->axis + std::ssize(value.operands()) - 1 < data.rank();
    if (picks_pixels && moves_lanes(view) && estimate(data.size(-1)) >= typical_lanes &&
        !under_cheap_steps(view.operand(0)).as<Constant>() &&
        estimate(value.count()) * round_trip_cost >= estimate(data.count())) {
      found.insert(data);
    }
  }
  return found;
}

}  // namespace gw
