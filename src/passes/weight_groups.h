// Rounds float weights to integer codes, with a scale for each group of neighbours.
#pragma once

#include <cstdint>
#include <span>

#include "base/tensor.h"

namespace gw::passes {

// Stands for (codes - zeros) * scales. The other two have one entry for each group.
struct Groups {
  Tensor codes;
  Tensor scales;  // BF16, which has f32's range.
  Tensor zeros;
};

// `weights` are finite f32, grouped along `axis`. I8 codes are symmetric, and span each group. U4
// codes take the scale and zero point with the least weighted error that a search finds.
// `importance` multiplies the squared error at each place along the axis, unless it is empty.
Groups quantise_groups(const Tensor& weights, int axis, int64_t group_size, DType dtype,
                       std::span<const float> importance = {});

// The rounding of files whose recipe isn't fitted, which `verify` must be able to repeat.
Groups span_groups(const Tensor& weights, int axis, int64_t group_size, DType dtype);

}  // namespace gw::passes
