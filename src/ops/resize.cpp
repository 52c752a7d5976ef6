#include "ops/resize.h"

#include <optional>

#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

using Mapping = Resampling::Mapping;
using Rounding = Resampling::Rounding;

// More taps than this are summed by a reduction.
constexpr int64_t most_unrolled_taps = 4;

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
  if (how.mapping == Mapping::Crop) return false;
  if (factor == 1 && how.mapping != Mapping::HalfPixelUnshifted) return true;
  if (how.interpolation != Interpolation::Nearest || how.mapping == Mapping::AlignCorners) {
    return false;
  }
  if (how.mapping == Mapping::Asymmetric || how.mapping == Mapping::HalfPixelUnshifted) {
    return how.rounding == Rounding::Down || how.rounding == Rounding::DownUnlessShrinking;
  }
  return how.rounding == Rounding::HalfDown || how.rounding == Rounding::HalfUp;
}

// Where in the input each position of the result lies.
Value source_of(const ResizedAxis& target, Value extent, Mapping mapping) {
  Graph& graph = extent.graph();
  const Value place = cast(graph.add(Iota{target.length}), DType::F32);
  const Value length = size_value(graph, target.length, DType::F32);
  const Value gaps = (target.unrounded ? target.unrounded : length) - 1;
  const auto unless_single = [&](Value general, Value single) {
    return select(less(1, length), general, single);
  };
  const Value centred = (place + 0.5) / target.scale - 0.5;
  const Value zero = scalar_like(place, 0);
  switch (mapping) {
    case Mapping::HalfPixel: return centred;
    case Mapping::HalfPixelSymmetric:
      return extent * 0.5 * (1 - length / (target.scale * extent)) + centred;
    case Mapping::HalfPixelUnlessSingle: return unless_single(centred, zero);
    case Mapping::HalfPixelUnshifted: return (place + 0.5) / target.scale;
    case Mapping::AlignCorners: return unless_single(place * (extent - 1) / gaps, zero);
    case Mapping::Asymmetric: return place / target.scale;
    case Mapping::Crop: break;
  }
  const Value width = (target.crop_end - target.crop_start) * (extent - 1);
  return target.crop_start * (extent - 1) + unless_single(place * width / gaps, width * 0.5);
}

Value rounded(Value source, Value scale, Rounding rounding) {
  switch (rounding) {
    case Rounding::HalfDown: return ceil(source - 0.5);
    case Rounding::HalfUp: return floor(source + 0.5);
    case Rounding::Down: return floor(source);
    case Rounding::DownUnlessShrinking: return select(less(scale, 1), ceil(source), floor(source));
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
  const DType dtype = x.dtype();
  const bool is_nearest = resampling.interpolation == Interpolation::Nearest;
  if (!is_nearest) x = is_float(dtype) ? widened(x) : cast(x, DType::F64);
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
    const Value source = source_of(target, extent, resampling.mapping);
    if (is_nearest) {
      const Value nearest = cast(rounded(source, target.scale, resampling.rounding), DType::I64);
      x = take(x, axis, clamp_index(nearest, x.size(axis)));
    } else {
      x = interpolate(x, target, source, resampling);
    }
    if (resampling.mapping == Mapping::Crop) {
      const Value fits =
          both(less_equal(scalar_like(source, 0), source), less_equal(source, extent - 1));
      inside = both_if_any(inside, along_axis(fits, axis, x.rank()));
    }
  }
  if (inside) x = select(inside, x, scalar_like(x, resampling.fill));
  return cast(is_nearest || is_float(dtype) ? x : pointwise(Fn::Round, {x}), dtype);
}

}  // namespace gw::ops
