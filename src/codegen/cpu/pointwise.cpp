// The plain loop.
#include "codegen/cpu/emitters.h"

namespace gw::codegen {
namespace {

// The first coordinate ends with the lanes' axis. An interleaved axis is the second.
Formula in_scheduled_order(Formula body, const cpu::LoopSchedule& schedule) {
  Coordinate& axes = body.coordinates[0];
  if (schedule.interleaves) {
    const Axis last = axes.back();
    axes.pop_back();
    body.coordinates.push_back({last});
  } else {
    move_to_end(axes, schedule.lane_axis);
  }
  return body;
}

void store_group(const Point& group) {
  const Formula& body = group.formula();
  std::vector<Point> points;
  for (int64_t member = 0; member < body.extent(1).constant(); ++member)
    points.push_back(group.at(1, member));
  for (const Store& store : body.stores) {
    std::vector<Val> values;
    values.reserve(points.size());
    for (Point& point : points) values.push_back(point.value(store.value));
    store_interleaved(values, points[0].address({store.storage, store.offset}), group.lanes());
  }
}

void emit_elements(Frame& frame, const Formula& body, const cpu::LoopSchedule& schedule,
                   const Range& elements) {
  const int64_t ahead = schedule.prefetch_elements;
  const Point origin =
      ahead > 0 ? frame.point(body).fetching_ahead(0, ahead, Cache::Nearest) : frame.point(body);
  origin.sweep(0, elements.first, elements.end(), schedule.lanes, [&](Point& point, const Size&) {
    schedule.interleaves ? store_group(point) : point.store_all();
  });
}

}  // namespace

Size emit(Frame& frame, const LoopStage& stage, const cpu::LoopSchedule& schedule) {
  const Builder& builder = frame.builder;
  const Formula body = in_scheduled_order(stage.body, schedule);
  const Size count = body.extent(0);
  emit_elements(
      frame, body, schedule,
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
