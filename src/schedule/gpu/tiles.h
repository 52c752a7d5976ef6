// The tiles in which a GPU can work out a product.
#pragma once

#include "schedule/gpu/cost.h"

namespace gw::gpu_schedule {

// The rounding error of an f32 sum with more terms would be too large.
inline constexpr int64_t longest_plain_sum = 4096;

// Those that suit the instruction and fit the device, cheapest first.
std::vector<Costed<Tile>> tiles_for(const ProductSize& size, const Instruction& instruction,
                                    const Arithmetic& arithmetic, const Gpu& gpu);

}  // namespace gw::gpu_schedule
