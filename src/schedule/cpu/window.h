// The groups of a window's channels, which its schedule and its emitter both go by.
#pragma once

#include "fusion/kernel.h"

namespace gw::cpu {

// The channels of one group.
struct WindowGroup {
  int64_t inputs = 1;
  int64_t outputs = 1;
};
WindowGroup group_of(const WindowStage& stage);

// The sizes of the padded input under a block of a planar stage: rows, any middle axes, and pixels.
Shape region_under(const SlidingInput& planes, const Size& rows, const Size& pixels);

}  // namespace gw::cpu
