// Convolution and pooling. Values are [batch, spatial..., channels] unless a name says otherwise.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw::ops {

Value to_channels_last(Value x);
Value to_channels_first(Value x);
// From [filters, channels / groups, window...] to the layout of Conv's weights.
Value to_window_first(Value weights);

// Pads so that each output size is the input's divided by the stride, rounded up.
Geometry with_same_padding(Geometry geometry, const Shape& spatial, bool odd_one_first);

struct Pooling {
  Geometry geometry;
  // Keeps a last window that hangs over the padded input, unless it starts past the input's end.
  bool round_up = false;
};
Value pool(Reduction reduction, Value x, const Pooling& pooling);
// The part of a window that hangs over the padded input never counts.
Value average_pool(Value x, const Pooling& pooling, bool count_padding);

// The weights are [filters, channels / groups, window...]. The bias is a vector, or null.
Value conv_channels_first(Value x, Value weights, Value bias, const Conv& conv);

}  // namespace gw::ops
