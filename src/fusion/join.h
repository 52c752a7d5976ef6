// Joins kernels into lists of stages, which run line by line so that what passes between them stays
// in a core's cache. One rule says whether two may be joined, and one cost whether that pays.
#pragma once

#include "fusion/kernel.h"
#include "fusion/options.h"

namespace gw {

// Also gives a reason for each temporary that still passes between kernels, unless it has one.
void join_stages(FusedGraph& fused, const FusionOptions& options);

}  // namespace gw
