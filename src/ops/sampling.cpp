#include "ops/sampling.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// One of the pixels around a point, along one axis.
struct Tap {
  Value index;
  Value weight;
  Value inside;  // Null if it always counts.
};
using Taps = std::vector<Tap>;

Taps taps_around(Value point, const Size& extent, Interpolation interpolation, Outside outside,
                 bool align_corners = false) {
  const bool is_nearest = interpolation == Interpolation::Nearest;
  const int radius = interpolation == Interpolation::Cubic ? 2 : 1;
  Taps taps;
  for (int offset = 1 - radius; offset <= (is_nearest ? 0 : radius); ++offset) {
    const Value pixel = is_nearest ? pointwise(Fn::Round, {point}) : floor(point) + offset;
    const Value wanted = cast(pixel, DType::I64);
    const Value index = outside == Outside::Reflection
                            ? reflect_index(wanted, extent, !align_corners)
                            : clamp_index(wanted, extent);
    taps.push_back({index,
                    is_nearest ? scalar_like(point, 1)
                               : interpolation_weight(pixel - point, interpolation, -0.75),
                    outside == Outside::Zeros ? equal(wanted, index) : Value()});
  }
  return taps;
}

// Combines the weighted pixels at every combination of one tap for each axis.
Value blend(Value x, Value image, const std::vector<Taps>& axes, Fn combine, Taps chosen = {}) {
  if (chosen.size() < axes.size()) {
    Value result;
    for (const Tap& tap : axes[chosen.size()]) {
      chosen.push_back(tap);
      const Value term = blend(x, image, axes, combine, chosen);
      result = result ? pointwise(combine, {result, term}) : term;
      chosen.pop_back();
    }
    return result;
  }
  std::vector<Value> indices = {image};
  Value weight;
  Value inside;
  for (const Tap& tap : chosen) {
    indices.push_back(tap.index);
    weight = weight ? weight * tap.weight : tap.weight;
    inside = both_if_any(inside, tap.inside);
  }
  const auto for_channels = [](Value value) { return unsqueeze(value, {value.rank()}); };
  const Value pixels = gather(x, 0, indices);
  const Value term = pixels * for_channels(cast(weight, x.dtype()));
  return inside ? select(for_channels(inside), term, scalar_like(x, 0)) : term;
}

// Where the regions start or end along the height (0) or the width (1).
Value edge_of(const Regions& regions, int axis, bool end, int rank) {
  return along_axis(pick(regions.boxes, 1, (end ? 3 : 1) - axis), 0, rank);
}

// The bins of regions along one axis. The values have an element for each region.
struct BinsAlong {
  int64_t count;
  Value start;
  Value size;
  Value samples;  // In each bin.
};
using Bins = std::array<BinsAlong, 2>;

// The pixels around sample number `which` of bin number `place`.
Taps bin_taps(const BinsAlong& bins, Value place, Value which, const Size& pixels) {
  const DType dtype = bins.start.dtype();
  const Value point = bins.start + cast(place, dtype) * bins.size +
                      (cast(which, dtype) + 0.5) * bins.size / maximum(bins.samples, 1);
  const Value extent = size_value(point.graph(), pixels, dtype);
  Taps taps = taps_around(minimum(maximum(point, 0), extent - 1), pixels, Interpolation::Linear,
                          Outside::Border);
  const Value near = both(less_equal(scalar_like(point, -1), point), less_equal(point, extent));
  for (Tap& tap : taps) tap.inside = near;
  return taps;
}

template <typename Function>
BinsAlong each(const BinsAlong& bins, const Function& function) {
  return {bins.count, function(bins.start), function(bins.size), function(bins.samples)};
}

// Works on [regions, height, width, samples down, samples across].
Value pool_equal_samples(Value x, Value images, const Bins& bins, Reduction reduction,
                         int64_t samples) {
  const Shape shape{images.size(0), bins[0].count, bins[1].count, samples, samples};
  const auto spread = [](Value value) { return along_axis(value, 0, 5); };
  std::vector<Taps> axes;
  for (int axis = 0; axis < 2; ++axis) {
    axes.push_back(bin_taps(each(bins[axis], spread), positions(x.graph(), shape, axis + 1),
                            positions(x.graph(), shape, axis + 3), x.size(axis + 1)));
  }
  const Value values = blend(x, spread(images), axes, combiner(reduction));
  return squeeze(reduce(reduction, values, {3, 4}), {3, 4});
}

// Lists the samples of one bin of each region end to end, so that a large region costs the others
// nothing. Works on [height, listed samples, width], and each sample is added to its region.
Value pool_own_samples(Value x, Value images, const Bins& bins, Reduction reduction,
                       Symbols& symbols) {
  Graph& graph = x.graph();
  const Value across = cast(bins[1].samples, DType::I64);
  // A product that overflowed must not pass for a small count.
  const Value counts =
      cast(minimum(cast(bins[0].samples, DType::F64) * cast(bins[1].samples, DType::F64), 0x1p40),
           DType::I64);
  const Size total = symbols.read(reduce(Reduction::Sum, counts, {0}));
  const Value ends = graph.add(Scan{Reduction::Sum, 0}, {counts});
  const Value ended = scatter(broadcast_to(size_value(graph, 0), {total + 1}), 0, {ends},
                              broadcast_to(size_value(graph, 1), ends.shape()), Reduction::Sum);
  const Value region = graph.add(Scan{Reduction::Sum, 0}, {slice(ended, 0, 0, total)});

  const Shape shape{bins[0].count, total, bins[1].count};
  const auto listed = [&](Value value) { return along_axis(take(value, 0, region), 1, 3); };
  const Value number = positions(graph, shape, 1) - listed(ends - counts);
  const std::array which{number / listed(across), remainder(number, listed(across))};
  std::vector<Taps> axes;
  for (int axis = 0; axis < 2; ++axis) {
    axes.push_back(bin_taps(each(bins[axis], listed), positions(graph, shape, 2 * axis),
                            which[axis], x.size(axis + 1)));
  }
  const Value values = blend(x, listed(images), axes, combiner(reduction));
  const Value nothing = broadcast_to(constant(graph, identity(reduction, x.dtype())),
                                     {shape[0], images.size(0), shape[2], x.size(-1)});
  return move_axis(scatter(nothing, 1, {region}, values, reduction), 0, 1);
}

}  // namespace

Value grid_sample(Value x, Value grid, Interpolation interpolation, Outside outside,
                  bool align_corners) {
  Graph& graph = x.graph();
  const int last = grid.rank() - 1;
  const int spatial = x.rank() - 2;
  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value share = widened(pick(grid, last, spatial - 1 - axis)) + 1;
    const Value extent = size_value(graph, x.size(axis + 1), share.dtype());
    const Value point = align_corners ? share * 0.5 * (extent - 1) : (share * extent - 1) * 0.5;
    axes.push_back(taps_around(point, x.size(axis + 1), interpolation, outside, align_corners));
  }
  const Value image = along_axis(graph.add(Iota{grid.size(0)}), 0, last);
  const Value wide = is_float(x.dtype()) ? widened(x) : cast(x, DType::F64);
  return cast(blend(wide, image, axes, Fn::Add), x.dtype());
}

Value affine_grid(Value matrices, const Shape& spatial, bool align_corners) {
  Graph& graph = matrices.graph();
  const int rank = static_cast<int>(spatial.size());
  Shape spread(rank + 2, 1);
  spread.front() = matrices.size(0);
  spread.back() = rank;
  const auto column = [&](int index) { return widened(reshape(pick(matrices, 2, index), spread)); };
  Value grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const Value place = cast(graph.add(Iota{spatial[axis]}), grid.dtype());
    const Value extent = size_value(graph, spatial[axis], grid.dtype());
    const Value share =
        align_corners ? place * 2 / maximum(extent - 1, 1) : (place * 2 + 1) / extent;
    grid = grid + along_axis(share - 1, axis + 1, rank + 2) * column(rank - 1 - axis);
  }
  return cast(grid, matrices.dtype());
}

Value roi_align(Value x, const Regions& regions, Reduction reduction,
                std::optional<int64_t> samples, Symbols& symbols) {
  Graph& graph = x.graph();
  const DType dtype = regions.boxes.dtype();
  Bins bins;
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = edge_of(regions, axis, false, 1);
    const Value length = edge_of(regions, axis, true, 1) - start;
    const int64_t count = axis == 0 ? regions.height : regions.width;
    const Value size =
        (regions.span_a_pixel ? maximum(length, 1) : length) / static_cast<double>(count);
    const Value across = samples ? broadcast_to(size_value(graph, *samples, dtype), size.shape())
                                 : maximum(ceil(size), 0);
    bins[axis] = {count, start, size, across};
  }
  const Value wide = widened(x);
  Value pooled = samples ? pool_equal_samples(wide, regions.images, bins, reduction, *samples)
                         : pool_own_samples(wide, regions.images, bins, reduction, symbols);
  const Value count = cast(along_axis(bins[0].samples * bins[1].samples, 0, 4), pooled.dtype());
  if (reduction == Reduction::Sum) pooled = pooled / count;
  return cast(select(less(0, count), pooled, scalar_like(pooled, 0)), x.dtype());
}

// Works on [regions, height, width, pixels down, pixels across]. A bin that is smaller than the
// largest repeats its last pixel.
Value roi_max_pool(Value x, const Regions& regions, Symbols& symbols) {
  constexpr int rank = 5;
  Graph& graph = x.graph();
  const DType dtype = regions.boxes.dtype();
  std::vector<Value> indices{along_axis(regions.images, 0, rank)};
  Value filled;
  for (int axis = 1; axis <= 2; ++axis) {
    const auto edge = [&](bool end) {
      return round_half_away(edge_of(regions, axis - 1, end, rank));
    };
    const auto clipped = [&](Value pixel) {
      return clamp_index(cast(pixel + edge(false), DType::I64), x.size(axis) + 1);
    };
    const int64_t bins = axis == 1 ? regions.height : regions.width;
    const Value bin = maximum(edge(true) - edge(false) + 1, 1) / static_cast<double>(bins);
    const Value place = cast(along_axis(graph.add(Iota{bins}), axis, rank), dtype);
    const Value first = clipped(floor(place * bin));
    const Value end = clipped(ceil((place + 1) * bin));
    const Size most = symbols.read(maximum(reduce(Reduction::Max, end - first, {0, axis}), 0));
    const Value pixel = first + along_axis(graph.add(Iota{most}), axis + 2, rank);
    indices.push_back(maximum(minimum(pixel, end - 1), 0));
    filled = both_if_any(filled, less(first, end));
  }
  const Value pooled = reduce(Reduction::Max, gather(x, 0, indices), {3, 4});
  return squeeze(select(unsqueeze(filled, {rank}), pooled, scalar_like(x, 0)), {3, 4});
}

Value crop_and_resize(Value x, Value images, Value boxes, const Shape& lengths,
                      Interpolation interpolation, double fill) {
  constexpr int rank = 3;
  Graph& graph = x.graph();
  std::vector<Taps> axes;
  Value inside;
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = along_axis(pick(boxes, 1, axis), 0, rank);
    const Value end = along_axis(pick(boxes, 1, axis + 2), 0, rank);
    const Value last = size_value(graph, x.size(axis + 1) - 1, boxes.dtype());
    const Value gaps = size_value(graph, lengths[axis] - 1, boxes.dtype());
    const Value place =
        cast(along_axis(graph.add(Iota{lengths[axis]}), axis + 1, rank), boxes.dtype());
    // Adding up the steps could round the last sample out of the image.
    Value point = select(equal(place, gaps), end * last,
                         start * last + place * ((end - start) * last / gaps));
    point = select(less(0, gaps), point, (start + end) * 0.5 * last);
    inside = both_if_any(inside,
                         both(less_equal(scalar_like(point, 0), point), less_equal(point, last)));
    if (interpolation == Interpolation::Nearest) point = round_half_away(point);
    axes.push_back(taps_around(point, x.size(axis + 1), interpolation, Outside::Border));
  }
  const Value samples = blend(x, along_axis(images, 0, rank), axes, Fn::Add);
  return select(unsqueeze(inside, {rank}), samples, scalar_like(x, fill));
}

// Samples each window, and then convolves along its elements. With few filters, vectors run along
// the pixels, so those come after a window's elements.
Value deformable_conv(Value x, Value weights, Value offsets, Value mask, const Conv& conv) {
  constexpr int64_t few_filters = 8;
  Graph& graph = x.graph();
  const Geometry& geometry = conv.geometry;
  const int spatial = geometry.rank();
  const Shape outer(offsets.shape().begin(), offsets.shape().begin() + spatial + 1);
  const Size groups = offsets.size(spatial + 1);
  const int64_t taps = element_count(geometry.window);
  const bool pixels_last = provably_at_most(weights.size(-1), few_filters);
  const int tap_axis = pixels_last ? 2 : spatial + 2;
  const int group_axis = tap_axis - 1;
  const auto arranged = [&](Value value) {
    return move_axis(move_axis(value, spatial + 1, group_axis), spatial + 2, tap_axis);
  };
  offsets = arranged(offsets);
  const Shape points(offsets.shape().begin(), offsets.shape().end() - 1);
  const Shape window_strides = row_major_strides(to_shape(geometry.window));
  const auto number = [&](const Size& size) { return size_value(graph, size); };
  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value element = positions(graph, points, tap_axis) / number(window_strides[axis]);
    const Value regular =
        positions(graph, points, axis + (pixels_last ? 3 : 1)) * number(geometry.strides[axis]) +
        remainder(element, number(geometry.window[axis])) * number(geometry.dilations[axis]) -
        number(geometry.before[axis]);
    const Value offset = widened(pick(offsets, spatial + 3, axis));
    axes.push_back(taps_around(offset + cast(regular, offset.dtype()), x.size(axis + 1),
                               Interpolation::Linear, Outside::Zeros));
  }
  const Value grouped = split_axis(x, spatial + 1, {groups, floor_div(x.size(-1), groups)});
  const Value images = merge_axes(move_axis(grouped, spatial + 1, 1), 0, 2);
  const Value image =
      positions(graph, points, 0) * number(groups) + positions(graph, points, group_axis);
  Value samples = blend(images, image, axes, Fn::Add);
  if (mask) samples = samples * unsqueeze(arranged(mask), {mask.rank()});

  const Size pixels = product(std::span(outer).subspan(1));
  const Value columns = reshape(move_axis(samples, group_axis, spatial + 2),
                                pixels_last ? Shape{outer[0], taps, pixels, x.size(-1)}
                                            : Shape{1, product(outer), taps, x.size(-1)});
  const Conv along{{pixels_last ? Dims{taps, 1} : Dims{1, taps}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
                   conv.groups};
  const Value result = graph.add(
      along, {columns, unsqueeze(merge_axes(weights, 0, spatial), {pixels_last ? 1 : 0})});
  Shape shape = outer;
  shape.push_back(result.size(-1));
  return reshape(result, shape);
}

}  // namespace gw::ops
