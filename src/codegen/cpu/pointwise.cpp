// The plain loop.
#include "codegen/cpu/emitters.h"

namespace gw::codegen {
namespace {

void emit_elements(Frame& frame, const Formula& body, const cpu::LoopSchedule& schedule,
                   const Range& elements) {
  const int64_t ahead = schedule.prefetch_elements;
  const Point origin =
      ahead > 0 ? frame.point(body).fetching_ahead(0, ahead, Cache::Nearest) : frame.point(body);
  origin.sweep(0, elements.first, elements.end(), schedule.lanes,
               [](Point& point, const Size&) { point.store_all(); });
}

}  // namespace

Size emit(Frame& frame, const LoopStage& stage, const cpu::LoopSchedule& schedule) {
  const Builder& builder = frame.builder;
  const Size count = stage.body.extent(0);
  emit_elements(
      frame, stage.body, schedule,
      frame.rows_of_tasks(builder.first_task(), builder.end_task(), schedule.task, count));
  return ceil_div(count, schedule.task.rows);
}

LineEmitter by_lines(Frame& frame, const LoopStage& stage, const cpu::LoopSchedule& schedule,
                     const LineSetting& setting) {
  return [&, count = setting.rows](const Size& line) {
    emit_elements(frame, stage.body, schedule, {line * count, count});
  };
}

}  // namespace gw::codegen
