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

}  // namespace gw::cpu
