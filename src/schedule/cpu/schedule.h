// How a kernel runs on a CPU.
#pragma once

#include "schedule/context.h"
#include "schedule/cpu/stage_schedules.h"

namespace gw {

// What a kernel of one stage does instead, if an open size turns out too short for its lanes.
struct ShortForm {
  Size size;
  int64_t longest;
  cpu::StageSchedule schedule;
};

// A kernel of several stages has a task for each line of its last stage.
struct CpuSchedule {
  std::vector<cpu::StageSchedule> stages;
  std::vector<ShortForm> when_short;  // The first that applies.
};

std::vector<Costed<CpuSchedule>> cpu_candidates(const Kernel& kernel,
                                                const ScheduleContext& context);
std::string describe(const CpuSchedule& schedule);
std::optional<DType> operand_type_of(const CpuSchedule& schedule);
std::vector<WeightLayout> weight_layouts(const CpuSchedule& schedule);
// One for each of a stage's products. Those that have no constant weights have a width of 0.
std::vector<WeightLayout> product_layouts(const cpu::StageSchedule& stage);

}  // namespace gw
