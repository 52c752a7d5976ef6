// Pooling, and convolutions whose groups fit a vector, row by row. The 1x1 convolutions of a chain
// run beside them, line by line.
#include "codegen/common/sliding.h"
#include "codegen/cpu/matmul.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class WindowEmitter {
 public:
  WindowEmitter(Frame& frame, const WindowStage& stage)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        input_(stage.input),
        geometry_(input_.geometry),
        output_(spatial(input_.output_shape)),
        channels_(input_.output_shape.back()),
        in_place_(stage.before ? nullptr : contiguous_load(input_.source)),
        line_length_(input_.source.extent(element_coordinate)),
        row_lines_(product(std::span(input_.input_shape).subspan(2, geometry_.rank() - 2))),
        window_lines_(element_count(geometry_.window) / geometry_.window.back()),
        tile_(frame, stage),
        line_starts_(frame.scratch(DType::I64, window_lines_)),
        sums_pitch_(odd_pitch(frame.target, stage.dtype,
                              min(channels_, tile_.channels()) + frame.target.lanes(stage.dtype))),
        sums_(frame.scratch(stage.dtype, tile_.pixels() * sums_pitch_)) {
    if (!in_place_) {
      ring_ =
          frame.scratch(value_type(input_.source), geometry_.span(0) * row_lines_ * line_length_);
    }
    if (stage.before) before_.emplace(frame, stage.before->stage, input_.input_shape[2]);
    if (stage.after) {
      after_.emplace(frame, stage.after->stage, output_[1]);
      result_line_ =
          frame.scratch(frame.storages[stage.after->storage].dtype, output_[1] * channels_);
    }
  }

  // A task is some output rows: steps along the first spatial axis.
  Size emit() {
    const Size row_pixels = product(std::span(output_).subspan(1));
    const Size rows_per_task =
        ceil_div(least_task_work, max(row_pixels * channels_ * tile_.depth(), 1));
    const Size rows = input_.output_shape[0] * output_[0];
    const Size begin = builder_.let(builder_.first_task() * rows_per_task);
    const Size end = builder_.let(min(builder_.end_task() * rows_per_task, rows));

    for_each_run(builder_, begin, end, output_[0],
                 [&](const Size& image, const Size& first, const Size& last) {
                   builder_.loop(first, last, [&](const Size& row) {
                     if (!in_place_) advance_ring(image, row);
                     emit_row(image, row, row_pixels);
                   });
                 });
    return ceil_div(rows, rows_per_task);
  }

 private:
  void emit_row(const Size& image, const Size& row, const Size& pixels) {
    const Size first = builder_.let((image * output_[0] + row) * pixels);
    if (after_) frame_.redirect(stage_.after->storage, settle(result_line_ + -first * channels_));
    const Shape middle(output_.begin() + 1, output_.end() - 1);
    builder_.loop(0, product(middle), [&](const Size& line) {
      std::vector<Size> position = digits_of(builder_, line, middle);
      position.insert(position.begin(), row);
      emit_line(find_lines(image, position), first + line * output_.back());
    });
    if (after_) after_->emit(0, {first, pixels});
  }

  void produce_line(const Size& line) {
    if (!before_) return copy_line(frame_, input_, line, ring_line(line));
    frame_.redirect(stage_.before->storage, settle(ring_line(line) + -line * line_length_));
    const Size& pixels = input_.input_shape[2];
    before_->emit(0, {line * pixels, pixels});
  }

  // An input with a prologue is evaluated once, into a ring of the rows under the window.
  Pointer ring_line(const Size& line) {
    const Size lines = geometry_.span(0) * row_lines_;
    return ring_ + floor_mod(line, lines) * line_length_;
  }

  void advance_ring(const Size& image, const Size& row) {
    const Size top = row * geometry_.strides[0];
    const int64_t overlap = std::max<int64_t>(geometry_.span(0) - geometry_.strides[0], 0);
    // The ring still holds the window of the row above, if this thread made that one last.
    const Size number = builder_.let(image * (output_[0] + 1) + row + 1);
    const Val follows = compare("eq", load(frame_.memo()), builder_.index(number));
    store(builder_.index(number + 1), frame_.memo());
    const Size kept = builder_.symbol_for(cast(follows, DType::I64)) * overlap;
    const Size& height = input_.input_shape[1];
    const auto line_at = [&](const Size& padded_row) {
      return builder_.let((image * height + min(max(padded_row - geometry_.before[0], 0), height)) *
                          row_lines_);
    };
    const Size begin = line_at(top + kept);
    builder_.loop(begin, line_at(top + geometry_.span(0)),
                  [&](const Size& line) { produce_line(line); });
  }

  Pointer input_line(const Size& line) {
    if (!in_place_) return ring_line(line);
    return frame_.point(input_.source)
        .at(line_coordinate, line)
        .at(element_coordinate, 0)
        .address(*in_place_);
  }

  // `position` is that of a line of the output.
  WindowLines find_lines(const Size& image, const std::vector<Size>& position) {
    Pointer input = in_place_ ? frame_.buffer(in_place_->storage) : ring_;
    builder_.loop(0, window_lines_, [&](const Size& number) {
      std::vector<Size> padded = tap_offsets(builder_, geometry_, number * geometry_.window.back());
      padded.pop_back();
      for (size_t axis = 0; axis < padded.size(); ++axis)
        padded[axis] += position[axis] * geometry_.strides[axis];
      const Located source = locate(builder_, input_, image, padded);
      const auto note = [&](const Size& offset) {
        store(builder_.index(offset), line_starts_ + number);
      };
      builder_.when(
          source.inside, [&] { note(input_line(builder_.let(source.line)).offset - input.offset); },
          [&] { note(-1); });
    });
    return {std::move(input), line_starts_};
  }

  void emit_line(const WindowLines& lines, const Size& first_pixel) {
    for_each_block(
        builder_, 0, output_.back(), tile_.pixels(), [&](const Size& pixel, const Size& pixels) {
          for_each_block(builder_, 0, channels_, tile_.channels(),
                         [&](const Size& channel, const Size& channels) {
                           const Range block{channel, channels};
                           tile_.reduce(lines, {pixel, pixels}, block, sums_, sums_pitch_);
                           emit_epilogue({first_pixel + pixel, pixels}, block);
                         });
        });
  }

  void emit_epilogue(const Range& pixels, const Range& channels) {
    const int lanes = frame_.target.lanes(stage_.dtype);
    const Point origin = frame_.point(stage_.epilogue).at(batch_coordinate, 0);
    builder_.loop(0, pixels.count, [&](const Size& pixel) {
      const Pointer sums = settle(sums_ + (pixel * sums_pitch_ - channels.first));
      origin.at(row_coordinate, builder_.let(pixels.first + pixel))
          .sweep(column_coordinate, channels.first, channels.end(), lanes,
                 [&](Point& point, const Size& channel) {
                   point.anchor_results = {load(sums + channel, {lanes})};
                   point.store_all();
                 });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const WindowStage& stage_;
  const SlidingInput& input_;
  const Geometry& geometry_;
  Shape output_;
  Size channels_;
  const Load* in_place_;
  Size line_length_;
  Size row_lines_;  // For each step along the first spatial axis.
  int64_t window_lines_;
  WindowTile tile_;
  Pointer line_starts_;
  Size sums_pitch_;
  Pointer sums_;
  Pointer ring_;
  std::optional<MatMulEmitter> before_;
  std::optional<MatMulEmitter> after_;
  Pointer result_line_;
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage) { return WindowEmitter(frame, stage).emit(); }

}  // namespace gw::codegen
