// How a kernel runs on a CPU.
#pragma once

#include "schedule/context.h"

namespace gw {

struct CpuSchedule {};

std::vector<Costed<CpuSchedule>> cpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context);
std::string describe(const CpuSchedule& schedule);
std::vector<WeightLayout> weight_layouts(const CpuSchedule& schedule);

}  // namespace gw
