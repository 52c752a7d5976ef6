// Pooling, and convolutions whose groups fit a vector, row by row.
#include <memory>

#include "codegen/common/sliding.h"
#include "codegen/cpu/blocks.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class WindowEmitter {
 public:
  WindowEmitter(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule,
                const Feed* feed)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        input_(stage.input),
        geometry_(input_.geometry),
        output_(spatial(input_.output_shape)),
        channels_(input_.output_shape.back()),
        in_place_(contiguous_load(input_.source)),
        window_lines_(element_count(geometry_.window) / geometry_.window.back()),
        tile_(frame, stage, schedule),
        line_starts_(frame.scratch(DType::I64, window_lines_)),
        sums_pitch_(
            odd_pitch(frame.target, stage.dtype,
                      min(channels_, schedule.block_channels) + frame.target.lanes(stage.dtype))),
        sums_(frame.scratch(stage.dtype, schedule.pixels * sums_pitch_)) {
    if (in_place_) {
      if (feed) lines_ = &feed->buffer;
      return;
    }
    const Size row_lines = product(std::span(input_.input_shape).subspan(2, geometry_.rank() - 2));
    lines_ = &evaluated_.emplace(
        frame, value_type(input_.source), input_.source.extent(element_coordinate),
        geometry_.span(0) * row_lines, [this, feed](const Size& line, const Pointer& to) {
          if (feed) feed->select(line);
          copy_line(frame_, input_, line, to);
        });
  }

  // A task is some output rows, which are steps along the first spatial axis, or a block of their
  // channels.
  Size emit() {
    if (const std::optional<int64_t>& cell = schedule_.cell_channels) {
      const Size cells = ceil_div(channels_, *cell);
      const Size blocks = frame_.blocks_of({cells, 1, cells, 1, schedule_.cell_task_cost});
      const auto start = [&](const Size& block) {
        return builder_.let(start_of_part(block, blocks, cells)) * *cell;
      };
      for_each_run(builder_, builder_.first_task(), builder_.end_task(), blocks,
                   [&](const Size& task, const Size& first, const Size& last) {
                     const Size channel = start(first);
                     emit_tasks(task, task + 1,
                                {channel, builder_.let(min(start(last), channels_)) - channel});
                   });
    } else {
      emit_tasks(builder_.first_task(), builder_.end_task(), {0, channels_});
    }
    return ceil_div(rows(), schedule_.task.rows);
  }

  void emit_row(const Size& image, const Size& row, const Range& channels) {
    if (evaluated_) evaluated_->require(lines_under(builder_, input_, image, row));
    const Size first =
        builder_.let((image * output_[0] + row) * product(std::span(output_).subspan(1)));
    const Shape middle(output_.begin() + 1, output_.end() - 1);
    builder_.loop(0, product(middle), [&](const Size& line) {
      std::vector<Size> position = digits_of(builder_, line, middle);
      position.insert(position.begin(), row);
      emit_line(find_lines(image, position), first + line * output_.back(), channels);
    });
  }

 private:
  Size rows() const { return input_.output_shape[0] * output_[0]; }

  void emit_tasks(const Size& first_task, const Size& end_task, const Range& channels) {
    const Range own = frame_.rows_of_tasks(first_task, end_task, schedule_.task, rows());
    for_each_run(builder_, own.first, own.end(), output_[0],
                 [&](const Size& image, const Size& first, const Size& last) {
                   builder_.loop(first, last,
                                 [&](const Size& row) { emit_row(image, row, channels); });
                 });
  }

  Pointer input_line(const Size& line) {
    if (lines_) return lines_->line(line);
    return frame_.point(input_.source)
        .at(line_coordinate, line)
        .at(element_coordinate, 0)
        .address(*in_place_);
  }

  // `position` is that of a line of the output.
  WindowLines find_lines(const Size& image, const std::vector<Size>& position) {
    Pointer input = lines_ ? lines_->start() : frame_.buffer(in_place_->storage);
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

  void emit_line(const WindowLines& lines, const Size& first_pixel, const Range& channels) {
    for_each_block(
        builder_, 0, output_.back(), schedule_.pixels, [&](const Size& pixel, const Size& pixels) {
          for_each_block(builder_, channels.first, channels.end(), schedule_.block_channels,
                         [&](const Size& first, const Size& count) {
                           tile_.reduce(lines, pixel, {first, count}, sums_, sums_pitch_);
                           emit_epilogue({first_pixel + pixel, pixels}, {first, count});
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
  const cpu::WindowSchedule& schedule_;
  const SlidingInput& input_;
  const Geometry& geometry_;
  Shape output_;
  Size channels_;
  const Load* in_place_;
  int64_t window_lines_;
  WindowTile tile_;
  Pointer line_starts_;
  Size sums_pitch_;
  Pointer sums_;
  std::optional<LineBuffer> evaluated_;  // An input with a prologue is evaluated once, into this.
  const LineBuffer* lines_ = nullptr;    // Null if the input is read from its storage.
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule) {
  return WindowEmitter(frame, stage, schedule, nullptr).emit();
}

LineEmitter by_lines(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule,
                     const LineSetting& setting) {
  return [&, window = std::make_shared<WindowEmitter>(frame, stage, schedule, setting.feed)](
             const Size& line) {
    const Shape& shape = stage.input.output_shape;
    const std::vector<Size> place = digits_of(frame.builder, line, {0, shape[1]});
    window->emit_row(place[0], place[1], {0, shape.back()});
  };
}

}  // namespace gw::codegen
