// Reads images between their pixels. Images are [batch, spatial..., channels].
#pragma once

#include <cstdint>
#include <optional>

#include "ops/resize.h"
#include "ops/symbols.h"

namespace gw::ops {

enum class Outside : uint8_t { Zeros, Border, Reflection };

// The grid is [batch, positions..., spatial axes], from -1 to 1, with the last spatial axis first.
Value grid_sample(Value x, Value grid, Interpolation interpolation, Outside outside,
                  bool align_corners);
// The grid that the matrices [batch, axes, axes + 1] map each position of `spatial` to.
Value affine_grid(Value matrices, const Shape& spatial, bool align_corners);

struct Regions {
  Value images;  // [regions]: which of the batch.
  Value boxes;   // [regions, 4]: left, top, right, bottom, in pixels.
  int64_t height;
  int64_t width;
  bool span_a_pixel = false;  // Whether a smaller box is made that large.
};
// Pools samples in each bin, by Sum for their mean or by Max. Without a count of samples along
// each axis, there is one for each pixel.
Value roi_align(Value x, const Regions& regions, Reduction reduction,
                std::optional<int64_t> samples, Symbols& symbols);
// The largest of the whole pixels in each bin.
Value roi_max_pool(Value x, const Regions& regions, Symbols& symbols);

// Samples boxes from corner to corner. Each is top, left, bottom and right, from 0 to 1, in one of
// the batch's images.
Value crop_and_resize(Value x, Value images, Value boxes, const Shape& lengths,
                      Interpolation interpolation, double fill);

// The weights are as Conv takes them. The offsets are [batch, positions..., offset groups, window
// elements, spatial axes]. The mask lacks their last axis, and may be null.
Value deformable_conv(Value x, Value weights, Value offsets, Value mask, const Conv& conv);

}  // namespace gw::ops
