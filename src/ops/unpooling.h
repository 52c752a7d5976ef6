// Sliding windows in reverse: what spreads each element over a window, or finds where it came from.
#pragma once

#include "graph/graph.h"

namespace gw::ops {

// x is [batch, spatial..., channels], the weights [channels, filters / groups, window...], and the
// bias a vector or null. The geometry's padding is cut from the result, and may be negative.
Value transposed_conv(Value x, Value weights, Value bias, const Conv& conv);

// For a Window's maxima: the position of each one's first occurrence among its image's pixels.
Value positions_of_maxima(Value maxima, bool column_major);

struct Blocks {
  Shape image;
  Shape block;
  Dims strides;
  Dims dilations;
  Shape before;
  Shape after;
};
// Adds up [batch, channels * block elements, blocks] into [batch, channels, image...].
Value columns_to_image(Value columns, const Blocks& blocks);

// A convolution whose weights, [filters, channels / groups, window...], have sizes that aren't
// fixed. It is a matmul with the blocks of x, which is [batch, channels, image...], as is the
// result.
Value conv_by_columns(Value x, Value weights, const Blocks& blocks, int64_t groups);
// The same for transposed_conv, with the channels first. The geometry's window isn't used.
Value transposed_conv_by_columns(Value x, Value weights, const Conv& conv);

}  // namespace gw::ops
