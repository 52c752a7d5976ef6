#include "ops/windows.h"

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

Axes channels_last_order(Value x) {
  if (x.rank() < 3)
    fail("expected batch, channel and spatial axes, but got {}", to_string(x.type()));
  Axes perm = axis_range(1, x.rank());
  perm[0] = 0;
  perm.push_back(1);
  return perm;
}

// The padding after the input that gives `outputs` windows.
Size padding_for(const Geometry& geometry, int axis, const Size& outputs, const Size& extent) {
  const Size span = Size(geometry.window[axis] - 1) * geometry.dilations[axis] + 1;
  return max((outputs - 1) * geometry.strides[axis] + span - extent, 0);
}

Geometry geometry_of(Value x, const Pooling& pooling) {
  Geometry geometry = pooling.geometry;
  for (int axis = 0; axis < geometry.rank(); ++axis) {
    const int64_t stride = geometry.strides[axis];
    const Size extent = geometry.before[axis] + x.size(axis + 1);
    const Size room = extent + geometry.after[axis] - geometry.span(axis);
    // ONNX Runtime rounds towards 0, so a window that is a little too large still gives a result.
    if (!pooling.round_up && !(room.is_constant() && room.constant() < 0)) continue;
    const Size outputs = min(ceil_div(room, stride) + 1, ceil_div(extent, stride));
    geometry.after[axis] = padding_for(geometry, axis, outputs, extent);
  }
  return geometry;
}

// How many taps of each window along an axis come before `limit`, a position in the padded input.
Value taps_before(const Size& limit, Value sums, int axis) {
  const Geometry& geometry = sums.as<Window>()->geometry;
  Graph& graph = sums.graph();
  const Value starts =
      positions(graph, sums.shape(), axis + 1) * size_value(graph, geometry.strides[axis]);
  Value taps = maximum(size_value(graph, limit) - starts, 0);
  if (const int64_t dilation = geometry.dilations[axis]; dilation != 1) {
    taps = (taps + size_value(graph, dilation - 1)) / size_value(graph, dilation);
  }
  return minimum(taps, size_value(graph, geometry.window[axis]));
}

}  // namespace

Value to_channels_last(Value x) { return transpose(x, channels_last_order(x)); }

Value to_channels_first(Value x) { return transpose(x, inverse(channels_last_order(x))); }

Geometry with_same_padding(Geometry geometry, const Shape& spatial, bool odd_one_first) {
  geometry.before.clear();
  geometry.after.clear();
  for (int axis = 0; axis < geometry.rank(); ++axis) {
    const Size outputs = ceil_div(spatial[axis], geometry.strides[axis]);
    const Size total = padding_for(geometry, axis, outputs, spatial[axis]);
    geometry.before.push_back(odd_one_first ? ceil_div(total, 2) : floor_div(total, 2));
    geometry.after.push_back(total - geometry.before.back());
  }
  return geometry;
}

Value pool(Reduction reduction, Value x, const Pooling& pooling) {
  return x.graph().add(Window{reduction, geometry_of(x, pooling)}, {x});
}

Value average_pool(Value x, const Pooling& pooling, bool count_padding) {
  const Value sums = pool(Reduction::Sum, widened(x), pooling);
  const Geometry& stated = pooling.geometry;
  const Geometry& used = sums.as<Window>()->geometry;
  Size whole_windows = 1;
  Value count;
  for (int axis = 0; axis < used.rank(); ++axis) {
    const Size skipped = count_padding ? 0 : stated.before[axis];
    const Size counted_after = count_padding ? stated.after[axis] : 0;
    if (skipped == 0 && provably_at_most(used.after[axis], counted_after)) {
      whole_windows *= used.window[axis];
      continue;
    }
    Value taps = taps_before(stated.before[axis] + x.size(axis + 1) + counted_after, sums, axis);
    if (skipped != 0) taps = taps - taps_before(skipped, sums, axis);
    count = count ? count * taps : taps;
  }
  const Value share = 1 / size_value(x.graph(), whole_windows, sums.dtype());
  return cast(sums * (count ? share / cast(count, sums.dtype()) : share), x.dtype());
}

Value to_window_first(Value weights) {
  Axes order = axis_range(2, weights.rank());
  order.insert(order.end(), {1, 0});
  return transpose(weights, order);
}

Value conv_channels_first(Value x, Value weights, Value bias, const Conv& conv) {
  Value result = x.graph().add(conv, {to_channels_last(x), to_window_first(weights)});
  if (bias) {
    if (bias.rank() != 1 || (bias.size(0).is_constant() && bias.size(0) != result.size(-1))) {
      fail("expected a bias for each of {} filters, but got {}", to_string(result.size(-1)),
           to_string(bias.type()));
    }
    result = result + reshape(bias, {result.size(-1)});
  }
  return to_channels_first(result);
}

}  // namespace gw::ops
