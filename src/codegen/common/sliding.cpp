#include "codegen/common/sliding.h"

#include "codegen/ir/loops.h"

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

std::vector<Size> tap_offsets(Builder& builder, const Geometry& geometry, const Size& tap) {
  std::vector<Size> offsets = digits_of(builder, tap, to_shape(geometry.window));
  for (int axis = 0; axis < geometry.rank(); ++axis) offsets[axis] *= geometry.dilations[axis];
  return offsets;
}

}  // namespace gw::codegen
