// Scatters. Updates to one place must land in order, so tasks divide only the axes before the
// indices.
#include "codegen/common/ordered.h"
#include "codegen/cpu/emitters.h"

namespace gw::codegen {

Size emit(Frame& frame, const ScatterStage& stage, const cpu::ScatterSchedule& schedule) {
  Builder& builder = frame.builder;
  const Size outer_count = stage.data.extent(0);
  const Size block = stage.data.extent(1);
  const Size inner = stage.updates.extent(2);
  const int width = schedule.lanes;
  const Size& per_task = schedule.task.rows;

  builder.loop(builder.first_task() * per_task, min(builder.end_task() * per_task, outer_count),
               [&](const Size& outer) {
                 const Pointer result = settle(frame.buffer(stage.result) + outer * block);
                 frame.point(stage.data)
                     .at(0, outer)
                     .sweep(1, 0, block, width, [&](Point& point, const Size& element) {
                       store(point.value(), result + element, point.lanes());
                     });
                 const Size positions = stage.indices.extent(0) * min(inner, 1);
                 frame.point(stage.indices)
                     .sweep(0, 0, positions, 1, [&](Point& indices, const Size& position) {
                       at_indexed_row(indices, stage, [&](const Size& row) {
                         frame.point(stage.updates)
                             .at(0, outer)
                             .at(1, position)
                             .sweep(2, 0, inner, inner == 1 ? 1 : width,
                                    [&](Point& point, const Size& element) {
                                      apply_update(point, stage, result + (row * inner + element));
                                    });
                       });
                     });
               });
  return ceil_div(outer_count, per_task);
}

}  // namespace gw::codegen
