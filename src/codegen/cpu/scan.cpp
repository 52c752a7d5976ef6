// Running reductions. Rows that lie side by side in memory go together, one in each lane.
#include "codegen/arithmetic.h"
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

  // A running sum can't be blocked, so it is kept wider instead.
  const DType dtype = value_type(body);
  const DType wide = dtype == DType::F32 && stage.reduction == Reduction::Sum ? DType::F64 : dtype;
  frame.point(body).sweep(row, begin, end, width, [&](Point& rows, const Size&) {
    const Variable total =
        builder.variable(splat(literal(builder, identity(stage.reduction, wide)), width));
    rows.sweep(position, 0, body.extent(position), 1, [&](Point& point, const Size&) {
      const Val element = cast(point.value(), wide);
      total.set(apply(combiner(stage.reduction), {total.get(), element}));
      point.anchor_results = {cast(total.get(), dtype)};
      point.store_all();
    });
  });
  return ceil_div(body.extent(row), rows_per_task);
}

}  // namespace gw::codegen
