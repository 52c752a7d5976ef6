// The legal schedules of each kind of stage, with their costs in cycles of one core.
#pragma once

#include "schedule/context.h"
#include "schedule/cpu/stage_schedules.h"

namespace gw::cpu {

struct StageContext : ScheduleContext {
  // Set for one of several stages, which makes a line of so many rows at a time.
  std::optional<Size> line_rows;
  std::span<const WeightLayout> given_layouts;  // By product, if they aren't free to choose.

  // 0 if any will do.
  int64_t given_width(size_t product) const {
    return product < given_layouts.size() ? given_layouts[product].panel_width : 0;
  }
};

using Candidates = std::vector<Costed<StageSchedule>>;

Candidates candidates(const LoopStage& stage, const StageContext& context);
Candidates candidates(const ReduceStage& stage, const StageContext& context);
Candidates candidates(const ScanStage& stage, const StageContext& context);
Candidates candidates(const ScatterStage& stage, const StageContext& context);
Candidates candidates(const MatMulStage& stage, const StageContext& context);
Candidates candidates(const ConvStage& stage, const StageContext& context);
Candidates candidates(const WindowStage& stage, const StageContext& context);
Candidates candidates(const AttentionStage& stage, const StageContext& context);

// For a stage that has planes. The costs of its other candidates grow by what their lanes lose.
void add_planar(const WindowStage& stage, const StageContext& context, Candidates& found);

}  // namespace gw::cpu
