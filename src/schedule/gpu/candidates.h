// The legal schedules of each kind of stage on a GPU, in no order.
#pragma once

#include <array>

#include "schedule/gpu/schedule.h"

namespace gw::gpu_schedule {

using Candidates = std::vector<Costed<GpuSchedule>>;

// Each is whole subgroups on every target, and many OpenCL devices take no more than 256 threads.
inline constexpr std::array workgroup_sizes{64, 128, 256};

Candidates candidates(const LoopStage& stage, const ScheduleContext& context);
Candidates candidates(const ScanStage& stage, const ScheduleContext& context);
Candidates candidates(const ScatterStage& stage, const ScheduleContext& context);
Candidates candidates(const ReduceStage& stage, const ScheduleContext& context);
Candidates candidates(const WindowStage& stage, const ScheduleContext& context);
// `half` is the type to which operands are rounded, if any.
Candidates candidates(const MatMulStage& stage, const ScheduleContext& context,
                      std::optional<DType> half);
Candidates candidates(const ConvStage& stage, const ScheduleContext& context,
                      std::optional<DType> half);
Candidates candidates(const AttentionStage& stage, const ScheduleContext& context,
                      std::optional<DType> half);

}  // namespace gw::gpu_schedule
