// The layouts of a GPU kernel's weights: as the model stores them, or copied into row-major order.
#pragma once

#include "schedule/gpu/schedule.h"

namespace gw::gpu_schedule {

// The ways to read some right operands, the usual one first. That one copies only weights of which
// neighbouring threads could otherwise not read neighbouring elements. The threads of a tile can
// read down the columns as well as along the rows.
std::vector<Costed<std::vector<Right>>> layouts_of(const std::vector<const Formula*>& matrices,
                                                   const ScheduleContext& context, bool is_tiled);

}  // namespace gw::gpu_schedule
