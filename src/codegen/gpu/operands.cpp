#include "codegen/gpu/operands.h"

#include "codegen/common/sliding.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen::gpu {

RightOperand::RightOperand(Workgroup& group, const Formula& matrix,
                           const gpu_schedule::Right& schedule)
    : group_(&group), matrix_(&matrix) {
  for (const auto& [id, columns] : schedule.copies) {
    const ConstantView view = view_of(matrix, id, group.storages).value();
    const PanelLayout layout{view.tensor.dtype(), std::ssize(view.rows), columns};
    copies_[id] = group.weight(pack_panels({&view, 1}, layout, group.tables), layout.dtype);
  }
}

Val RightOperand::at(const Size& batch, const Size& row, const Size& column) const {
  Point point = element_of(*group_, *matrix_, batch, row, column);
  for (const auto& [id, start] : copies_)
    point.define(id, load(start + (row * matrix_->extent(column_coordinate) + column)));
  return point.value();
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
