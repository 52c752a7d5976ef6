// Running reductions. Several rows may go together, one in each lane.
#include "codegen/common/ordered.h"
#include "codegen/cpu/emitters.h"

namespace gw::codegen {

Size emit(Frame& frame, const ScanStage& stage, const cpu::ScanSchedule& schedule) {
  const Builder& builder = frame.builder;
  const Size count = stage.body.extent(0);
  const Range rows =
      frame.rows_of_tasks(builder.first_task(), builder.end_task(), schedule.task, count);
  frame.point(stage.body)
      .sweep(0, rows.first, rows.end(), schedule.lanes,
             [&](const Point& point, const Size&) { scan_rows(point, stage); });
  return ceil_div(count, schedule.task.rows);
}

}  // namespace gw::codegen
