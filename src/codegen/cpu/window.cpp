// Pooling and depthwise convolutions, with lanes along the channels. A tap that falls in the
// padding is pointed at a pixel of identities, so borders run the same vector code.
#include "codegen/arithmetic.h"
#include "codegen/cpu/matmul.h"
#include "codegen/cpu/sliding.h"
#include "codegen/loops.h"

namespace gw::codegen {
namespace {

constexpr int64_t most_unrolled_taps = 49;
// For each image. Every call computes the lines above its first row again, so there are few.
constexpr int64_t chain_tasks = 8;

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
        taps_(element_count(geometry_.window)),
        dtype_(stage.dtype),
        width_(frame.target.lanes(dtype_)),
        identity_(literal(builder_, identity(stage.reduction, dtype_))),
        in_place_(stage.before ? nullptr : contiguous_load(input_.source)),
        line_length_(input_.source.extent(element_coordinate)),
        row_lines_(product(std::span(input_.input_shape).subspan(2, geometry_.rank() - 2))),
        padding_(frame.scratch(value_type(input_.source), channels_)) {
    if (!in_place_)
      ring_ = frame.scratch(padding_.dtype, geometry_.span(0) * row_lines_ * line_length_);
    if (stage.weights) weights_ = prepare_weights(*stage.weights);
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
        before_ ? max(floor_div(output_[0], chain_tasks), 1)
                : ceil_div(least_task_work, max(row_pixels * channels_ * taps_, 1));
    const Size rows = input_.output_shape[0] * output_[0];
    const Size begin = builder_.let(builder_.first_task() * rows_per_task);
    const Size end = builder_.let(min(builder_.end_task() * rows_per_task, rows));

    const Val border =
        weights_ ? cast(builder_.integer(DType::U8, input_.fill), padding_.dtype) : identity_;
    fill(padding_, channels_, border, width_);
    for_each_run(builder_, begin, end, output_[0],
                 [&](const Size& image, const Size& first, const Size& last) {
                   builder_.loop(first, last, [&](const Size& row) {
                     if (!in_place_) advance_ring(image, row, first);
                     emit_row(image, row, row_pixels);
                   });
                 });
    return ceil_div(rows, rows_per_task);
  }

 private:
  void emit_row(const Size& image, const Size& row, const Size& pixels) {
    const Size first = builder_.let((image * output_[0] + row) * pixels);
    if (after_) frame_.redirect(stage_.after->storage, settle(result_line_ + -first * channels_));
    builder_.loop(0, pixels, [&](const Size& pixel) {
      std::vector<Size> position = digits_of(builder_, pixel, {output_.begin() + 1, output_.end()});
      position.insert(position.begin(), row);
      emit_pixel(image, position, first + pixel);
    });
    if (after_) after_->emit(0, {first, pixels}, 0, after_->panels());
  }

  void produce_line(const Size& line) {
    if (!before_) return copy_line(frame_, input_, line, ring_line(line));
    frame_.redirect(stage_.before->storage, settle(ring_line(line) + -line * line_length_));
    const Size& pixels = input_.input_shape[2];
    before_->emit(0, {line * pixels, pixels}, 0, before_->panels());
  }

  // As [tap][channel].
  Pointer prepare_weights(const Formula& weights) {
    const ExprId stored = under_cast(weights, weights.values[0], dtype_);
    if (const auto view = view_of(weights, stored, frame_.storages)) {
      const PanelLayout layout{view->tensor.dtype(), taps_,
                               std::max<int64_t>(channels_.constant(), 1)};
      return frame_.weight(pack_panels({&*view, 1}, layout, frame_.tables), layout.dtype);
    }
    const Pointer packed = frame_.scratch(dtype_, taps_ * channels_);
    pack_block(frame_.point(weights).at(batch_coordinate, 0), {0, taps_}, {0, channels_}, packed,
               channels_, width_);
    return packed;
  }

  // An input with a prologue is evaluated once, into a ring of the rows under the window.
  Pointer ring_line(const Size& line) {
    const Size lines = geometry_.span(0) * row_lines_;
    return ring_ + floor_mod(line, lines) * line_length_;
  }

  void advance_ring(const Size& image, const Size& row, const Size& first_row) {
    const Size top = row * geometry_.strides[0];
    const int64_t overlap = std::max<int64_t>(geometry_.span(0) - geometry_.strides[0], 0);
    const Size kept = min(row - first_row, 1) * overlap;
    const Size& height = input_.input_shape[1];
    const auto line_at = [&](const Size& padded_row) {
      return builder_.let((image * height + min(max(padded_row - geometry_.before[0], 0), height)) *
                          row_lines_);
    };
    const Size begin = line_at(top + kept);
    builder_.loop(begin, line_at(top + geometry_.span(0)),
                  [&](const Size& line) { produce_line(line); });
  }

  // The channels under one tap of the window at an output position.
  Pointer tap_pixel(const Size& image, const std::vector<Size>& position, const Size& tap) {
    std::vector<Size> padded = tap_offsets(builder_, geometry_, tap);
    for (int axis = 0; axis < geometry_.rank(); ++axis)
      padded[axis] += position[axis] * geometry_.strides[axis];
    const Located source = locate(builder_, input_, image, padded);
    // The line of a tap in the padding is never read, but mustn't be negative.
    const Size line = builder_.let(max(source.line, 0));
    const Pointer start = in_place_ ? frame_.point(input_.source)
                                          .at(line_coordinate, line)
                                          .at(element_coordinate, 0)
                                          .address(*in_place_)
                                    : ring_line(line);
    return select(source.inside,
                  settle(start) + (padded.back() - geometry_.before.back()) * channels_, padding_);
  }

  void emit_pixel(const Size& image, const std::vector<Size>& position, const Size& pixel) {
    std::vector<Pointer> unrolled;
    for (int64_t tap = 0; tap < taps_ && taps_ <= most_unrolled_taps; ++tap)
      unrolled.push_back(tap_pixel(image, position, tap));

    const Point origin = frame_.point(stage_.epilogue)
                             .at(batch_coordinate, 0)
                             .at(row_coordinate, builder_.let(pixel));
    origin.sweep(column_coordinate, 0, channels_, width_, [&](Point& point, const Size& channel) {
      const auto take_in = [&](const std::optional<Val>& total, const Size& tap,
                               const Pointer& source) {
        const Val value = cast(load(source + channel, point.lanes()), dtype_);
        if (!weights_) return total ? apply(combiner(stage_.reduction), {*total, value}) : value;
        const Val weight =
            cast(load(*weights_ + (tap * channels_ + channel), point.lanes()), dtype_);
        return total ? multiply_add(value, weight, *total) : value * weight;
      };
      std::optional<Val> total;
      for (size_t tap = 0; tap < unrolled.size(); ++tap) total = take_in(total, tap, unrolled[tap]);
      if (!total) {
        const Variable running = builder_.variable(splat(identity_, width_));
        builder_.loop(0, taps_, [&](const Size& tap) {
          const Pointer source = tap_pixel(image, position, tap);
          running.set(take_in(running.get(), tap, source));
        });
        total = running.get();
      }
      point.anchor_results = {*total};
      point.store_all();
    });
  }

  Frame& frame_;
  Builder& builder_;
  const WindowStage& stage_;
  const SlidingInput& input_;
  const Geometry& geometry_;
  Shape output_;
  Size channels_;
  int64_t taps_;
  DType dtype_;
  int width_;
  Val identity_;
  const Load* in_place_;
  Size line_length_;
  Size row_lines_;  // For each step along the first spatial axis.
  Pointer padding_;
  Pointer ring_;
  std::optional<Pointer> weights_;
  std::optional<MatMulEmitter> before_;
  std::optional<MatMulEmitter> after_;
  Pointer result_line_;
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage) { return WindowEmitter(frame, stage).emit(); }

}  // namespace gw::codegen
