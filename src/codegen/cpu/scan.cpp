// Running reductions. Rows that lie side by side in memory go together, one in each lane.
#include "codegen/common/ordered.h"
#include "codegen/cpu/frame.h"

namespace gw::codegen {

Size emit(Frame& frame, const ScanStage& stage) {
  constexpr int row = 0;
  constexpr int position = 1;
  Builder& builder = frame.builder;
  const Formula& body = stage.body;
  const int width = reads_better_along(body, row, position) ? frame.lanes(body) : 1;
  const Size rows_per_task =
      width * ceil_div(least_task_work, 4 * width * max(body.extent(position), 1));
  const Size begin = builder.let(builder.first_task() * rows_per_task);
  const Size end = builder.let(min(builder.end_task() * rows_per_task, body.extent(row)));

  frame.point(body).sweep(row, begin, end, width,
                          [&](const Point& rows, const Size&) { scan_rows(rows, stage); });
  return ceil_div(body.extent(row), rows_per_task);
}

}  // namespace gw::codegen
