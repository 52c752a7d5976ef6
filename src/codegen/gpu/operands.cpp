#include "codegen/gpu/operands.h"

#include "codegen/common/sliding.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {
namespace {

bool starts_contiguous(const Dims& offsets) {
  return offsets.size() > 1 && offsets[1] == offsets[0] + 1;
}

}  // namespace

RightOperand::RightOperand(Workgroup& group, const Formula& matrix, bool may_run_down)
    : group_(&group), matrix_(&matrix) {
  // A load under a guard or a lookup doesn't cover the matrix.
  std::set<ExprId> pending{matrix.values[0]};
  while (!pending.empty()) {
    const ExprId id = pending.extract(std::prev(pending.end())).value();
    if (const auto* call = matrix.exprs[id].as<Apply>())
      pending.insert(call->operands.begin(), call->operands.end());
    const auto view =
        matrix.exprs[id].as<Load>() ? view_of(matrix, id, group.storages) : std::nullopt;
    if (!view || starts_contiguous(view->columns) ||
        (may_run_down && starts_contiguous(view->rows)))
      continue;
    const PanelLayout layout{view->tensor.dtype(), std::ssize(view->rows),
                             std::ssize(view->columns)};
    // Scales are repeated, and would grow. 4-bit codes have a packed form of their own.
    const int64_t count = layout.rows * layout.width;
    if (layout.width > 1 && count > 0 && count <= view->tensor.count() &&
        bit_width(layout.dtype) > 4)
      repacked_[id] = group.weight(pack_panels({&*view, 1}, layout, group.tables), layout.dtype);
  }
}

Val RightOperand::at(const Size& batch, const Size& row, const Size& column) const {
  Point point = element_of(*group_, *matrix_, batch, row, column);
  for (const auto& [id, start] : repacked_)
    point.define(id, load(start + (row * matrix_->extent(column_coordinate) + column)));
  return point.value();
}

bool RightOperand::runs_down() const {
  return repacked_.empty() && reads_better_along(*matrix_, row_coordinate, column_coordinate);
}

Val under_window(Workgroup& group, const SlidingInput& input, const Size& pixel, const Size& tap,
                 const Size& channel, const Val& border) {
  Builder& builder = group.builder;
  const Geometry& geometry = input.geometry;
  const std::vector<Size> place =
      digits_of(builder, pixel, {input.output_shape.begin(), input.output_shape.end() - 1});
  std::vector<Size> padded = tap_offsets(builder, geometry, tap);
  for (size_t axis = 0; axis < padded.size(); ++axis)
    padded[axis] += place[axis + 1] * geometry.strides[axis];
  const Located source = locate(builder, input, place[0], padded);

  const Variable value = builder.variable(border);
  group.only_if(source.inside, [&] {
    const Size across = padded.back() - geometry.before.back();
    Point point =
        group.point(input.source)
            .at(line_coordinate, builder.let(source.line))
            .at(element_coordinate, builder.let(across * input.input_shape.back() + channel));
    value.set(cast(point.value(), border.dtype));
  });
  return value.get();
}

}  // namespace gw::codegen::gpu
