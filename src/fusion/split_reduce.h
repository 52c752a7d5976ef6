// Splits a long reduction with few rows into partial results and a merge, so that threads share it.
#pragma once

#include <vector>

#include "fusion/kernel.h"
#include "fusion/options.h"

namespace gw {

// The launches that do the work of `kernel`: itself, unless it is such a reduction. Sizes alone
// decide, so that the result has the same bits at any thread count.
std::vector<Kernel> split_reduction(Kernel kernel, const FusionOptions& options,
                                    std::vector<Storage>& storages);

}  // namespace gw
