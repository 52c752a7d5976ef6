// A plain loop that transposes. It goes through squares as wide as a vector, so that both its loads
// and its stores are whole vectors.
#include "codegen/cpu/emitters.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/loop.h"

namespace gw::codegen {
namespace {

constexpr int outer_coordinate = 0;
constexpr int cross_coordinate = 1;
constexpr int lane_coordinate = 2;

void transpose_in_place(Pointer square, int width) {
  if (square.dtype == DType::Bool) square.dtype = DType::U8;
  std::vector<Val> rows(width);
  for (int row = 0; row < width; ++row) rows[row] = load(square + row * width, {width});
  transpose_lanes(rows);
  for (int row = 0; row < width; ++row) store(rows[row], square + row * width, {width});
}

void emit_square(const Point& outer, const std::map<ExprId, Pointer>& squares, int width,
                 const Range& rows, const Range& columns) {
  Builder& builder = outer.builder();
  builder.loop(0, columns.count, [&](const Size& column) {
    outer.at(lane_coordinate, columns.first + column)
        .sweep(cross_coordinate, rows.first, rows.end(), width, [&](Point& point, const Size& row) {
          // What follows a partial vector is written after it.
          for (const auto& [id, square] : squares)
            store(point.value(id), square + (column * width + row - rows.first), {width});
        });
  });
  for (const auto& [id, square] : squares) transpose_in_place(square, width);
  builder.loop(0, rows.count, [&](const Size& row) {
    outer.at(cross_coordinate, rows.first + row)
        .sweep(lane_coordinate, columns.first, columns.end(), width,
               [&](Point& point, const Size& column) {
                 for (const auto& [id, square] : squares)
                   point.define(id, load(square + (row * width + column - columns.first), {width}));
                 point.store_all();
               });
  });
}

// A side of a square that stays in registers. A last one starts early, and does some elements
// again.
Range whole_side(Builder& builder, const Size& first, const Size& extent, int width) {
  if (extent.is_constant() && extent.constant() <= width) return {0, extent};
  return {builder.is_multiple(extent, width) ? first : builder.let(min(first, extent - width)),
          width};
}

void emit_in_registers(const Point& outer, ExprId id, int width, const Range& rows,
                       const Range& columns) {
  std::vector<Val> vectors;
  for (int64_t column = 0; column < columns.count.constant(); ++column) {
    Point point = outer.at(lane_coordinate, columns.first + column)
                      .at(cross_coordinate, rows.first, {width, rows.count});
    vectors.push_back(splat(point.value(id), width));
  }
  vectors.resize(width, vectors.back());
  transpose_lanes(vectors);
  for (int64_t row = 0; row < rows.count.constant(); ++row) {
    Point point = outer.at(cross_coordinate, rows.first + row)
                      .at(lane_coordinate, columns.first, {width, columns.count});
    point.define(id, vectors[row]);
    point.store_all();
  }
}

}  // namespace

Size emit(Frame& frame, const LoopStage& stage, const cpu::SquaresSchedule& schedule) {
  Builder& builder = frame.builder;
  const int width = schedule.lanes;
  const Coordinate& axes = stage.body.coordinates[0];
  Formula body = stage.body;
  body.coordinates = {cpu::axes_other_than(body, {schedule.cross_axis, schedule.lane_axis}),
                      {axes[schedule.cross_axis]},
                      {axes[schedule.lane_axis]}};
  std::map<ExprId, Pointer> squares;
  for (const ExprId id : schedule.transposed)
    squares[id] = frame.scratch(compute_type(body.exprs[id].dtype), width * width);

  const Shape grid{body.extent(outer_coordinate),
                   ceil_div(body.extent(cross_coordinate), schedule.block),
                   ceil_div(body.extent(lane_coordinate), schedule.block)};
  Condition is_unrolled{schedule.is_unrolled, {}};
  for (const int coordinate : {cross_coordinate, lane_coordinate}) {
    const Size extent = body.extent(coordinate);
    is_unrolled =
        builder.both(is_unrolled, builder.less(extent.is_constant() ? 0 : width - 1, extent));
  }
  const Range own =
      frame.rows_of_tasks(builder.first_task(), builder.end_task(), schedule.task, product(grid));
  builder.loop(own.first, own.end(), [&](const Size& number) {
    const std::vector<Size> place = digits_of(builder, number, grid);
    const Point outer = frame.point(body).at(outer_coordinate, place[outer_coordinate]);
    const auto for_each_side = [&](int coordinate, const auto& visit) {
      const Size first = grid[coordinate] == 1 ? Size(0) : place[coordinate] * schedule.block;
      const Size end = builder.let(min(first + schedule.block, body.extent(coordinate)));
      for_each_block(builder, first, end, width, visit);
    };
    for_each_side(cross_coordinate, [&](const Size& row, const Size& rows) {
      for_each_side(lane_coordinate, [&](const Size& column, const Size& columns) {
        builder.when(
            is_unrolled,
            [&] {
              emit_in_registers(outer, squares.begin()->first, width,
                                whole_side(builder, row, body.extent(cross_coordinate), width),
                                whole_side(builder, column, body.extent(lane_coordinate), width));
            },
            [&] { emit_square(outer, squares, width, {row, rows}, {column, columns}); });
      });
    });
  });
  return ceil_div(product(grid), schedule.task.rows);
}

}  // namespace gw::codegen
