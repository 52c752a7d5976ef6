// Resizing, one axis at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace gw::ops {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

struct Resampling {
  // Where a result's position lies in the input. These are ONNX's coordinate transformations.
  enum class Mapping : uint8_t {
    HalfPixel,
    HalfPixelSymmetric,
    HalfPixelUnlessSingle,
    HalfPixelUnshifted,
    AlignCorners,
    Asymmetric,
    Crop,
  };
  enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, DownUnlessShrinking };

  Interpolation interpolation = Interpolation::Nearest;
  Mapping mapping = Mapping::HalfPixel;
  Rounding rounding = Rounding::HalfDown;  // For Nearest.
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;  // Otherwise the edge repeats.
  bool antialias = false;
  double fill = 0;  // Outside a crop.
};

// The values are f32 scalars.
struct ResizedAxis {
  int axis;
  Size length;
  Value scale;  // Null for the ratio of the lengths.
  Value crop_start;
  Value crop_end;
  Size reach = 1;  // With antialiasing, at least 1 / scale.
};

// As in ONNX Runtime, an axis stays as it is if its scale is 1, if it keeps its length while
// antialiasing, or if all axes keep theirs.
Value resize(Value x, const std::vector<ResizedAxis>& axes, const Resampling& resampling);

// The weight of a sample at this distance from the point that is wanted.
Value interpolation_weight(Value distance, Interpolation interpolation, double cubic_coefficient);

}  // namespace gw::ops
