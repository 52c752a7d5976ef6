#include "ops/resize.h"

#include <optional>
#include <ranges>
#include <utility>

#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

using Mapping = Resampling::Mapping;
using Rounding = Resampling::Rounding;

// More taps than this are summed by a reduction.
constexpr int64_t most_unrolled_taps = 4;
// A position this near the middle of two pixels is a tie that a division has rounded.
constexpr double tie_width = 1e-6;

// The factor, if the axis grows by a whole one.
std::optional<int64_t> whole_factor(const Size& extent, const ResizedAxis& target) {
  const std::optional<Size> factor = exact_div(target.length, extent);
  if (!factor || !factor->is_constant() || factor->constant() < 1) return std::nullopt;
  if (target.scale) {
    const std::optional<Tensor> scale = splat_of(target.scale);
    if (!scale || scale->double_at(0) != static_cast<double>(factor->constant())) return {};
  }
  return factor->constant();
}

// Whether growing by a whole factor repeats each element that many times.
bool repeats(const Resampling& how, int64_t factor) {
  if (factor == 1) return true;
  if (how.interpolation != Interpolation::Nearest || how.mapping == Mapping::AlignCorners ||
      how.mapping == Mapping::Crop) {
    return false;
  }
  if (how.mapping == Mapping::Asymmetric || how.mapping == Mapping::HalfPixelUnshifted) {
    return how.rounding == Rounding::Down || how.rounding == Rounding::DownUnlessShrinking;
  }
  return how.rounding == Rounding::HalfDown || how.rounding == Rounding::HalfUp;
}

// Where in the input each place of the result lies. Which pixel is nearest depends on the last bit,
// so each formula rounds where ONNX Runtime's does.
Value source_of(Value place, const ResizedAxis& target, Value extent, Mapping mapping) {
  const Value length = size_value(place.graph(), target.length, DType::F32);
  const auto unless_single = [&](Value general, Value single) {
    return select(less(1, length), general, single);
  };
  const auto exact = [](Value x) { return cast(x, DType::F64); };
  const Value centred = (place + 0.5) / target.scale - 0.5;
  const Value last = extent - 1;
  const Value zero = scalar_like(place, 0);
  switch (mapping) {
    case Mapping::HalfPixel: return centred;
    case Mapping::HalfPixelSymmetric: {
      const Value offset = extent * 0.5 * (1 - length / (target.scale * extent));
      return cast(exact(offset) + exact(place + 0.5) / exact(target.scale) - 0.5, DType::F32);
    }
    case Mapping::HalfPixelUnlessSingle: return unless_single(centred, zero);
    case Mapping::HalfPixelUnshifted: return (place + 0.5) / target.scale;
    case Mapping::AlignCorners: return unless_single(place * last / (length - 1), zero);
    case Mapping::Asymmetric: return place / target.scale;
    case Mapping::Crop: break;
  }
  const Value start = target.crop_start;
  return unless_single(start * last + place * (target.crop_end - start) * last / (length - 1),
                       (start + target.crop_end) * 0.5 * last);
}

Value rounded(Value source, Value scale, Rounding rounding) {
  const Value below = floor(source);
  const Value past_middle = source - below - 0.5;
  switch (rounding) {
    case Rounding::HalfDown: return select(less(tie_width, past_middle), ceil(source), below);
    case Rounding::HalfUp: return select(less(past_middle, -tie_width), below, ceil(source));
    case Rounding::Down: return below;
    case Rounding::DownUnlessShrinking: return select(less(scale, 1), ceil(source), below);
    case Rounding::Up: break;
  }
  return ceil(source);
}

Value interpolate(Value x, const ResizedAxis& target, Value source, const Resampling& how) {
  Graph& graph = x.graph();
  const int axis = target.axis;
  const Size radius = target.reach * (how.interpolation == Interpolation::Cubic ? 2 : 1);
  const Size taps = radius * 2;
  const Value centre = unsqueeze(source, {1});
  const Value wanted =
      cast(floor(centre), DType::I64) + (graph.add(Iota{taps}) + size_value(graph, 1 - radius));
  const Value indices = clamp_index(wanted, x.size(axis));
  Value distance = cast(wanted, DType::F32) - centre;
  if (how.antialias) distance = distance * minimum(target.scale, 1);
  Value weights =
      interpolation_weight(cast(distance, x.dtype()), how.interpolation, how.cubic_coefficient);
  if (how.exclude_outside) weights = select(equal(wanted, indices), weights, scalar_like(x, 0));
  if (how.exclude_outside || how.antialias)
    weights = weights / reduce(Reduction::Sum, weights, {1});

  if (!taps.is_constant() || taps.constant() > most_unrolled_taps) {
    Shape spread(x.rank() + 1, 1);
    spread[axis] = target.length;
    spread[axis + 1] = taps;
    const Value terms = take(x, axis, indices) * reshape(weights, spread);
    return squeeze(reduce(Reduction::Sum, terms, {axis + 1}), {axis + 1});
  }
  Value sum;
  for (int64_t tap = 0; tap < taps.constant(); ++tap) {
    const Value term =
        take(x, axis, pick(indices, 1, tap)) * along_axis(pick(weights, 1, tap), axis, x.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

struct Sampled {
  ResizedAxis target;
  Value source;
};

// Linear interpolation of integers is truncated, so a sum in another order would often be 1 off.
// This adds up the corners of each cell in f32, as ONNX Runtime does.
Value blend_corners(Value x, const std::vector<Sampled>& axes) {
  struct Corner {
    Value pixels;
    Value weight;
  };
  std::vector<Corner> corners = {{cast(x, DType::F32), scalar(x.graph(), DType::F32, 1)}};
  for (const auto& [target, source] : axes) {
    const Value last = size_value(x.graph(), x.size(target.axis) - 1, DType::F32);
    const Value point = minimum(maximum(source, 0), last);
    const Value low = floor(point);
    const Value high = minimum(low + 1, last);
    std::vector<Corner> halves;
    for (const Corner& corner : corners) {
      for (const auto& [pixel, other] : {std::pair(low, high), std::pair(high, low)}) {
        const Value share = select(equal(low, high), scalar_like(low, 0.5), abs(point - other));
        halves.push_back({take(corner.pixels, target.axis, cast(pixel, DType::I64)),
                          corner.weight * along_axis(share, target.axis, x.rank())});
      }
    }
    corners = std::move(halves);
  }
  Value sum = scalar(x.graph(), DType::F32, 0);
  for (const Corner& corner : corners) sum = sum + corner.weight * corner.pixels;
  return cast(sum, x.dtype());
}

Value sample(Value x, const std::vector<Sampled>& axes, const Resampling& how) {
  const DType dtype = x.dtype();
  if (how.interpolation == Interpolation::Nearest) {
    for (const auto& [target, source] : axes) {
      const Value nearest = cast(rounded(source, target.scale, how.rounding), DType::I64);
      x = take(x, target.axis, clamp_index(nearest, x.size(target.axis)));
    }
    return x;
  }
  if (is_float(dtype)) {
    for (const auto& [target, source] : axes) x = interpolate(widened(x), target, source, how);
    return cast(x, dtype);
  }
  if (how.interpolation == Interpolation::Linear && !how.antialias) return blend_corners(x, axes);
  // As in Pillow, the width goes first, and each pass is rounded.
  for (const auto& [target, source] : std::views::reverse(axes)) {
    x = cast(floor(interpolate(cast(x, DType::F64), target, source, how) + 0.5), dtype);
  }
  return x;
}

}  // namespace

Value interpolation_weight(Value distance, Interpolation interpolation, double cubic_coefficient) {
  const Value far = abs(distance);
  if (interpolation == Interpolation::Linear) return maximum(1 - far, 0);
  const double a = cubic_coefficient;
  const Value inner = ((a + 2) * far - (a + 3)) * far * far + 1;
  const Value outer = a * (far - 1) * (far - 2) * (far - 2);
  return select(less(far, 1), inner, select(less(far, 2), outer, scalar_like(far, 0)));
}

Value resize(Value x, const std::vector<ResizedAxis>& axes, const Resampling& resampling) {
  Graph& graph = x.graph();
  const auto keeps_length = [&, shape = x.shape()](const ResizedAxis& target) {
    return equal(size_value(graph, target.length), size_value(graph, shape[target.axis]));
  };
  Value keeps_shape;
  for (const ResizedAxis& target : axes)
    keeps_shape = both_if_any(keeps_shape, keeps_length(target));

  std::vector<Sampled> sampled;
  Value inside;
  for (ResizedAxis target : axes) {
    const int axis = target.axis;
    if (const auto factor = whole_factor(x.size(axis), target);
        factor && repeats(resampling, *factor)) {
      x = repeat_each(x, axis, *factor);
      continue;
    }
    const Value extent = size_value(graph, x.size(axis), DType::F32);
    if (!target.scale) target.scale = size_value(graph, target.length, DType::F32) / extent;
    const Value stays =
        resampling.antialias ? keeps_length(target) : either(keeps_shape, equal(target.scale, 1));
    const Value place = cast(graph.add(Iota{target.length}), DType::F32);
    const Value source = select(stays, place, source_of(place, target, extent, resampling.mapping));
    sampled.push_back({target, source});
    if (resampling.mapping == Mapping::Crop) {
      const Value fits =
          both(less_equal(scalar_like(source, 0), source), less_equal(source, extent - 1));
      inside = both_if_any(inside, along_axis(fits, axis, x.rank()));
    }
  }
  if (!sampled.empty()) x = sample(x, sampled, resampling);
  return inside ? select(inside, x, scalar_like(x, resampling.fill)) : x;
}

}  // namespace gw::ops
