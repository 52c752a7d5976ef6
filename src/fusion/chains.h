// Joins expand -> depthwise -> project into one kernel, so that the wide tensors stay in cache.
#pragma once

#include "fusion/kernel.h"
#include "fusion/options.h"
#include "fusion/uses.h"

namespace gw {

// Merges each window with the 1x1 convolutions next to it in the fused, where that pays.
void chain_windows(FusedGraph& fused, const Uses& uses, const FusionOptions& options);

}  // namespace gw
