// Dense and grouped convolutions. A block of output rows copies one group's input under it, padded
// and through its prologue, and then is a matrix product that needs no test for borders.
#include <memory>

#include "codegen/common/sliding.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/products.h"
#include "codegen/cpu/scaled_rows.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/domain.h"
#include "schedule/cpu/products.h"

namespace gw::codegen {
namespace {

class ConvEmitter {
 public:
  // Blocks have at most `most_rows` steps along the first spatial axis, and are cut from
  // `total_pixels`.
  ConvEmitter(Frame& frame, const ConvStage& stage, const cpu::ProductSchedule& schedule,
              const Size& most_rows, const BlockRows& block_pixels, const Size& total_pixels,
              const Feed* feed, bool skips_padding)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        geometry_(stage.input.geometry),
        feed_(feed),
        skips_padding_(skips_padding),
        tap_rows_(min(geometry_.dilations[0], (max(most_rows, 1) - 1) * geometry_.strides[0] + 1)),
        output_(spatial(stage.input.output_shape)),
        channels_(floor_div(stage.products.rhs[0].extent(row_coordinate),
                            element_count(geometry_.window))),
        region_shape_(shape_of_region(most_rows)),
        region_strides_(row_major_strides(region_shape_)),
        products_(frame, stage.products, schedule, depth(), stage.groups, block_pixels,
                  total_pixels),
        region_(frame.scratch(schedule.tile.left_type(), product(region_shape_))) {
    if (!schedule.scaling) return;
    scaled_.emplace(frame, schedule.tile, *schedule.scaling,
                    product(std::span(region_shape_).first(geometry_.rank())));
    float_line_ = frame.scratch(DType::F32, stage.input.source.extent(element_coordinate));
  }

  const Size& panels() const { return products_.panels(); }

  void copy_region(const Size& image, const Size& group, const Range& rows) {
    Shape lines(region_shape_.begin(), region_shape_.end() - 2);
    lines[0] = rows_under(rows.count);
    const Size line_length = region_strides_[lines.size() - 1];
    const Size before = geometry_.before.back() * region_shape_.back();
    const Size after = geometry_.after.back() * region_shape_.back();
    const auto clear = [&](const Pointer& start, const Size& count) {
      fill(start, count, cast(builder_.integer(DType::U8, stage_.input.fill), start.dtype),
           frame_.target.vector_bytes / byte_width(start.dtype));
    };
    builder_.loop(0, product(lines), [&](const Size& number) {
      std::vector<Size> padded = digits_of(builder_, number, lines);
      const Size tap = min(floor_div(padded[0], tap_rows_), geometry_.window[0] - 1);
      padded[0] += rows.first * geometry_.strides[0] + tap * (geometry_.dilations[0] - tap_rows_);
      const Located source = locate(builder_, stage_.input, image, padded);
      const Pointer line = region_ + number * line_length;
      builder_.when(
          source.inside,
          [&] {
            clear(line, before);
            copy_group(builder_.let(source.line), group, scaled_ ? float_line_ : line + before);
            if (scaled_) encode_line(number, line + before);
            clear(line + (line_length - after), after);
          },
          [&] { clear(line, line_length); });
    });
  }

  // Of the rows whose region was copied last.
  void multiply(const Size& image, const Size& group, const Range& rows, const Size& first_panel,
                const Size& end_panel) {
    const Size row_pixels = product(std::span(output_).subspan(1));
    const Range pixels{builder_.let((image * output_[0] + rows.first) * row_pixels),
                       builder_.let(rows.count * row_pixels)};
    RowBlock block{0, group, pixels, [&](const Size& pixel) { return window_corner(pixel); }};
    if (scaled_) block.outliers = scaled_->outliers();
    if (skips_padding_) {
      block.is_needed = [&](const Range& tile, const Size& segment) {
        return meets_input({rows.first * row_pixels + tile.first, tile.count}, segment);
      };
    }
    products_.emit(block, first_panel, end_panel);
  }

 private:
  Size rows_under(const Size& output_rows) const {
    return (output_rows - 1) * geometry_.strides[0] + (geometry_.window[0] - 1) * tap_rows_ + 1;
  }

  Shape shape_of_region(const Size& most_rows) const {
    Shape shape = spatial(stage_.input.input_shape);
    for (int axis = 0; axis < geometry_.rank(); ++axis)
      shape[axis] += geometry_.before[axis] + geometry_.after[axis];
    shape[0] = rows_under(max(most_rows, 1));
    shape.push_back(schedule_.scaling ? ScaledRows::row_length(schedule_.tile, *schedule_.scaling)
                                      : channels_);
    return shape;
  }

  Size offset_of_tap(const Size& tap) {
    std::vector<Size> offsets = tap_offsets(builder_, geometry_, tap);
    offsets[0] = floor_div(offsets[0], geometry_.dilations[0]) * tap_rows_;
    return dot(offsets, region_strides_);
  }

  Depth depth() {
    const int64_t all_taps = element_count(geometry_.window);
    if (const std::optional<cpu::Scaling>& scaling = schedule_.scaling) {
      const int64_t pitch = ScaledRows::block_pitch(schedule_.tile, *scaling);
      return {all_taps * scaling->blocks, scaling->length,
              [this, pitch, blocks = scaling->blocks](const Size& segment) {
                const std::vector<Size> place = digits_of(builder_, segment, {0, blocks});
                return offset_of_tap(place[0]) + place[1] * pitch;
              }};
    }
    const cpu::DepthShape shape = cpu::depth_of(stage_);
    const int64_t taps = all_taps / shape.segments;
    return {shape.segments, shape.length,
            [this, taps](const Size& segment) { return offset_of_tap(segment * taps); }};
  }

  // Makes codes of each pixel of the float line, which is line `number` of the region.
  void encode_line(const Size& number, const Pointer& to) {
    builder_.loop(0, stage_.input.input_shape.end()[-2], [&](const Size& pixel) {
      scaled_->write(float_line_ + pixel * channels_, number * region_shape_.end()[-2] + pixel,
                     to + pixel * region_shape_.back());
    });
  }

  // Whether a segment of the window may lie outside the padding, for some of an image's pixels.
  Condition meets_input(const Range& pixels, const Size& segment) {
    const int64_t taps = element_count(geometry_.window) / cpu::depth_of(stage_).segments;
    const std::vector<Size> offsets = tap_offsets(builder_, geometry_, segment * taps);
    const std::vector<Size> first = digits_of(builder_, pixels.first, output_);
    const std::vector<Size> last = digits_of(builder_, pixels.end() - 1, output_);
    Condition meets{true, {}};
    Size wraps;  // 1 once the pixels differ along an earlier axis, and so may be anywhere.
    int outer_axes = geometry_.rank();  // Those along which the segment has one tap.
    for (int64_t inner = 1; inner < taps;) inner *= geometry_.window[--outer_axes];
    for (int axis = 0; axis < outer_axes; ++axis) {
      const auto input_at = [&](const Size& position) {
        return position * geometry_.strides[axis] + offsets[axis] - geometry_.before[axis];
      };
      const Size low = input_at((1 - wraps) * first[axis]);
      const Size high = input_at(last[axis] + wraps * output_[axis]);
      meets = builder_.both(meets, builder_.less(low, stage_.input.input_shape[axis + 1]));
      meets = builder_.both(meets, builder_.less(-1, high));
      wraps = builder_.let(min(max(last[axis] - first[axis], wraps), 1));
    }
    return meets;
  }

  Pointer window_corner(const Size& pixel) {
    std::vector<Size> position = digits_of(builder_, pixel, output_);
    for (int axis = 0; axis < geometry_.rank(); ++axis) position[axis] *= geometry_.strides[axis];
    return settle(region_ + dot(position, region_strides_));
  }

  void copy_group(const Size& line, const Size& group, const Pointer& to) {
    if (feed_) feed_->select(line);
    if (stage_.groups == 1) return copy_line(frame_, stage_.input, line, to);
    const Formula& source = stage_.input.source;
    const Point start = frame_.point(source).at(line_coordinate, line);
    builder_.loop(0, stage_.input.input_shape.end()[-2], [&](const Size& pixel) {
      const Size first = builder_.let((pixel * stage_.groups + group) * channels_);
      const Pointer place = settle(to + (pixel * channels_ - first));
      start.sweep(element_coordinate, first, first + channels_,
                  frame_.target.lanes(value_type(source)), [&](Point& point, const Size& element) {
                    store(cast(point.value(), to.dtype), place + element, point.lanes());
                  });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const ConvStage& stage_;
  const cpu::ProductSchedule& schedule_;
  const Geometry& geometry_;
  const Feed* feed_;
  bool skips_padding_;
  // From one tap's rows to the next one's, in the region. It leaves out the rows that none reads.
  Size tap_rows_;
  Shape output_;
  Size channels_;  // Of one group.
  Shape region_shape_;
  Shape region_strides_;
  ProductsEmitter products_;
  Pointer region_;
  std::optional<ScaledRows> scaled_;
  Pointer float_line_;
};

}  // namespace

Size emit(Frame& frame, const ConvStage& stage, const cpu::DirectConvSchedule& schedule) {
  Builder& builder = frame.builder;
  const Shape& shape = stage.input.output_shape;
  const Shape output = spatial(shape);
  const Size panels =
      ceil_div(floor_div(shape.back(), stage.groups), schedule.product.tile.panel_width());
  const Blocks blocks(frame, output[0], product(std::span(output).subspan(1)), schedule.blocking,
                      panels);
  ConvEmitter conv(frame, stage, schedule.product, blocks.most_cells(), blocks.rows(),
                   product(output), nullptr, schedule.skips_padding);
  for_each_run(builder, builder.first_task(), builder.end_task(), panels,
               [&](const Size& number, const Size& first, const Size& last) {
                 const std::vector<Size> digits =
                     digits_of(builder, number, {shape[0], blocks.count(), stage.groups});
                 const Range rows = blocks.cells_of(digits[1]);
                 frame.unless_prepared(number,
                                       [&] { conv.copy_region(digits[0], digits[2], rows); });
                 conv.multiply(digits[0], digits[2], rows, first, last);
               });
  return shape[0] * blocks.fixed_count() * stage.groups * panels;
}

LineEmitter by_lines(Frame& frame, const ConvStage& stage, const cpu::DirectConvSchedule& schedule,
                     const LineSetting& setting) {
  const auto conv =
      std::make_shared<ConvEmitter>(frame, stage, schedule.product, 1, exactly(setting.rows),
                                    setting.rows, setting.feed, schedule.skips_padding);
  return [&, conv](const Size& line) {
    const std::vector<Size> place =
        digits_of(frame.builder, line, {0, stage.input.output_shape[1]});
    frame.builder.loop(0, stage.groups, [&](const Size& group) {
      conv->copy_region(place[0], group, {place[1], 1});
      conv->multiply(place[0], group, {place[1], 1}, 0, conv->panels());
    });
  };
}

}  // namespace gw::codegen
