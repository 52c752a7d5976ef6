// Dense and grouped convolutions. A block of output rows copies one group's input under it, padded
// and through its prologue, and then is a matrix product that needs no test for borders.
#include "codegen/common/sliding.h"
#include "codegen/cpu/products.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/cpu/winograd.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/domain.h"

namespace gw::codegen {
namespace {

constexpr int64_t block_pixels = 224;

class ConvEmitter {
 public:
  ConvEmitter(Frame& frame, const ConvStage& stage)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        geometry_(stage.input.geometry),
        output_(spatial(stage.input.output_shape)),
        channels_(floor_div(stage.products.rhs[0].extent(row_coordinate),
                            element_count(geometry_.window))),
        row_pixels_(product(std::span(output_).subspan(1))),
        block_rows_(shared_block(output_[0], max(floor_div(block_pixels, row_pixels_), 1))) {
    region_shape_ = spatial(stage.input.input_shape);
    for (int axis = 0; axis < geometry_.rank(); ++axis)
      region_shape_[axis] += geometry_.before[axis] + geometry_.after[axis];
    region_shape_[0] = rows_under(block_rows_);
    region_shape_.push_back(channels_);
    region_strides_ = row_major_strides(region_shape_);
    dot_ = choose_dot(frame, {&stage.products, 1}, depth().segments);
    region_ = frame.scratch(left_type(dot_, stage.products.dtype), product(region_shape_));
  }

  Size emit() {
    const Size images = stage_.input.output_shape[0];
    const Size blocks = ceil_div(output_[0], block_rows_);
    ProductsEmitter products(frame_, stage_.products, depth(), dot_, stage_.groups,
                             block_rows_ * row_pixels_, product(output_),
                             images * blocks * stage_.groups);
    for_each_run(
        builder_, builder_.first_task(), builder_.end_task(), products.panels(),
        [&](const Size& number, const Size& first, const Size& last) {
          const std::vector<Size> digits =
              digits_of(builder_, number, {images, blocks, stage_.groups});
          const Size first_row = digits[1] * block_rows_;
          const Size rows = builder_.is_multiple(output_[0], block_rows_)
                                ? block_rows_
                                : builder_.let(min(block_rows_, output_[0] - first_row));
          frame_.unless_prepared(number,
                                 [&] { copy_region(digits[0], digits[2], first_row, rows); });
          const Range pixels{builder_.let((digits[0] * output_[0] + first_row) * row_pixels_),
                             builder_.let(rows * row_pixels_)};
          products.emit(
              {0, digits[2], pixels, [&](const Size& pixel) { return window_corner(pixel); }},
              first, last);
        });
    return images * blocks * stage_.groups * products.panels();
  }

 private:
  Size rows_under(const Size& output_rows) const {
    return (output_rows - 1) * geometry_.strides[0] + geometry_.span(0);
  }

  // The taps along the last axis are one segment where they lie side by side.
  Depth depth() {
    const int64_t taps = geometry_.dilations.back() == 1 ? geometry_.window.back() : 1;
    return {element_count(geometry_.window) / taps, taps * channels_,
            [this, taps](const Size& segment) {
              return dot(tap_offsets(builder_, geometry_, segment * taps), region_strides_);
            }};
  }

  Pointer window_corner(const Size& pixel) {
    std::vector<Size> position = digits_of(builder_, pixel, output_);
    for (int axis = 0; axis < geometry_.rank(); ++axis) position[axis] *= geometry_.strides[axis];
    return settle(region_ + dot(position, region_strides_));
  }

  void copy_group(const Size& line, const Size& group, const Pointer& to) {
    if (stage_.groups == 1) return copy_line(frame_, stage_.input, line, to);
    const Formula& source = stage_.input.source;
    const Point start = frame_.point(source).at(line_coordinate, builder_.let(line));
    builder_.loop(0, stage_.input.input_shape.end()[-2], [&](const Size& pixel) {
      const Size first = builder_.let((pixel * stage_.groups + group) * channels_);
      const Pointer place = settle(to + (pixel * channels_ - first));
      start.sweep(element_coordinate, first, first + channels_, frame_.lanes(source),
                  [&](Point& point, const Size& element) {
                    store(cast(point.value(), to.dtype), place + element, point.lanes());
                  });
    });
  }

  void copy_region(const Size& image, const Size& group, const Size& first_row, const Size& rows) {
    Shape lines(region_shape_.begin(), region_shape_.end() - 2);
    lines[0] = rows_under(rows);
    const Size line_length = region_strides_[lines.size() - 1];
    const Size before = geometry_.before.back() * channels_;
    const Size after = geometry_.after.back() * channels_;
    const auto clear = [&](const Pointer& start, const Size& count) {
      fill(start, count, cast(builder_.integer(DType::U8, stage_.input.fill), start.dtype),
           frame_.target.vector_bytes / byte_width(start.dtype));
    };
    builder_.loop(0, product(lines), [&](const Size& number) {
      std::vector<Size> padded = digits_of(builder_, number, lines);
      padded[0] += first_row * geometry_.strides[0];
      const Located source = locate(builder_, stage_.input, image, padded);
      const Pointer line = region_ + number * line_length;
      builder_.when(
          source.inside,
          [&] {
            clear(line, before);
            copy_group(source.line, group, line + before);
            clear(line + (line_length - after), after);
          },
          [&] { clear(line, line_length); });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const ConvStage& stage_;
  const Geometry& geometry_;
  Shape output_;
  Size channels_;    // Of one group.
  Size row_pixels_;  // For each step along the first spatial axis.
  Size block_rows_;
  Shape region_shape_;
  Shape region_strides_;
  Dot dot_;
  Pointer region_;
};

}  // namespace

Size emit(Frame& frame, const ConvStage& stage) {
  if (suits_window_tile(frame.target, stage)) {
    const Products& products = stage.products;
    return emit(frame, WindowStage{stage.input, products.dtype, Reduction::Sum, products.rhs[0],
                                   products.epilogue});
  }
  const std::optional<Size> tasks = emit_winograd(frame, stage);
  return tasks ? *tasks : ConvEmitter(frame, stage).emit();
}

}  // namespace gw::codegen
