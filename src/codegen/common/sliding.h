// What convolutions and pooling share: finding the input under a sliding window.
#pragma once

#include "codegen/common/kernel_frame.h"

namespace gw::codegen {

// Whether the input has positions, along its first spatial axes, that count from the start of the
// padding. `line` is the number of the line that they lie in.
struct Located {
  Condition inside;
  Size line;
};
Located locate(Builder& builder, const SlidingInput& input, const Size& image,
               const std::vector<Size>& padded);

// How far a tap is from its window's corner along each axis. Taps are numbered in row-major order.
std::vector<Size> tap_offsets(Builder& builder, const Geometry& geometry, const Size& tap);

}  // namespace gw::codegen
