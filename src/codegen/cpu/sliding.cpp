#include "codegen/cpu/sliding.h"

#include "codegen/arithmetic.h"
#include "codegen/loops.h"

namespace gw::codegen {

Located locate(Builder& builder, const SlidingInput& input, const Size& image,
               const std::vector<Size>& padded) {
  const Geometry& geometry = input.geometry;
  Located located{{true, {}}, image};
  for (size_t axis = 0; axis < padded.size(); ++axis) {
    const Size position = padded[axis] - geometry.before[axis];
    const Size& extent = input.input_shape[axis + 1];
    located.inside = builder.both(located.inside, builder.less(-1, position));
    if (geometry.after[axis] != 0)
      located.inside = builder.both(located.inside, builder.less(position, extent));
    if (axis + 1 < geometry.rank()) located.line = located.line * extent + position;
  }
  return located;
}

void copy_line(Frame& frame, const SlidingInput& input, const Size& line, const Pointer& to) {
  const Pointer start = settle(to);
  const int lanes = input.source.plain_load() ? frame.target.vector_bytes / byte_width(to.dtype)
                                              : frame.lanes(input.source);
  frame.point(input.source)
      .at(line_coordinate, frame.builder.let(line))
      .sweep(element_coordinate, 0, input.source.extent(element_coordinate), lanes,
             [&](Point& point, const Size& element) {
               store(cast(point.value(), to.dtype), start + element, point.lanes());
             });
}

std::vector<Size> tap_offsets(Builder& builder, const Geometry& geometry, const Size& tap) {
  std::vector<Size> offsets = digits_of(builder, tap, to_shape(geometry.window));
  for (int axis = 0; axis < geometry.rank(); ++axis) offsets[axis] *= geometry.dilations[axis];
  return offsets;
}

}  // namespace gw::codegen
