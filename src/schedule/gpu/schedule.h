// How a kernel runs on a GPU.
#pragma once

#include "schedule/context.h"

namespace gw {

struct GpuSchedule {};

std::vector<Costed<GpuSchedule>> gpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context);
std::string describe(const GpuSchedule& schedule);
std::vector<WeightLayout> weight_layouts(const GpuSchedule& schedule);

}  // namespace gw
