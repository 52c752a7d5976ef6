#include "codegen/cpu/lines.h"

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {

LineBuffer::LineBuffer(Frame& frame, DType dtype, const Size& line_length, const Size& capacity,
                       Make make)
    : line_length_(line_length),
      capacity_(capacity),
      make_(std::move(make)),
      ring_(frame.scratch(dtype, capacity * line_length)),
      held_(frame.scratch(DType::I64, 2)) {
  frame.builder.when(frame.is_first_call(), [&] { store(frame.builder.index(0), held_, {2}); });
}

void LineBuffer::require(const Range& lines) const {
  Builder& builder = *ring_.builder;
  const Size held_first = builder.symbol_for(load(held_));
  const Size held_end = builder.symbol_for(load(held_ + 1));
  const Val first = builder.index(lines.first);
  const Val goes_on = compare("sle", builder.index(held_first), first);
  const Size begin =
      builder.symbol_for(select(goes_on, builder.index(max(held_end, lines.first)), first));
  builder.loop(begin, lines.end(), [&](const Size& number) { make_(number, line(number)); });
  store(first, held_);
  store(builder.index(max(begin, lines.end())), held_ + 1);
}

Range lines_under(Builder& builder, const SlidingInput& input, const Size& image, const Size& row) {
  const Geometry& geometry = input.geometry;
  const Size& height = input.input_shape[1];
  const Size row_lines = product(std::span(input.input_shape).subspan(2, geometry.rank() - 2));
  const auto line_at = [&](const Size& padded_row) {
    return builder.let((image * height + min(max(padded_row - geometry.before[0], 0), height)) *
                       row_lines);
  };
  const Size first = line_at(row * geometry.strides[0]);
  return {first, line_at(row * geometry.strides[0] + geometry.span(0)) - first};
}

}  // namespace gw::codegen
