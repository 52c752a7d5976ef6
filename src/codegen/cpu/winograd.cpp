// Convolutions with fewer multiplications: squares of the input are transformed, multiplied by
// transformed weights at each point, and transformed back. A task is one panel of filters for a
// block of squares.
#include "schedule/cpu/winograd.h"
#include "codegen/common/sliding.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/tile.h"
#include "codegen/cpu/winograd_weights.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class WinogradEmitter {
 public:
  WinogradEmitter(Frame& frame, const ConvStage& stage, const cpu::WinogradSchedule& schedule,
                  const WinogradFilters& filters)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        input_(stage.input),
        axes_(filters.axes),
        down_(axes_[0]),
        across_(axes_[1]),
        points_(filters.points()),
        channels_(filters.channels()),
        filters_(std::ssize(filters.weights.columns)),
        grid_{input_.output_shape[0], ceil_div(input_.output_shape[1], down_.outputs),
              ceil_div(input_.output_shape[2], across_.outputs)},
        tile_(schedule.tile),
        blocks_(frame, product(grid_), 1, schedule.blocking,
                ceil_div(filters_, tile_.panel_width())),
        lanes_{tile_.lanes},
        width_(tile_.panel_width()),
        row_tiles_(tile_, blocks_.rows()),
        point_pitch_(odd_pitch(frame.target, DType::F32, channels_)),
        inputs_pitch_(odd_pitch(frame.target, DType::F32, points_ * point_pitch_)),
        products_pitch_(odd_pitch(frame.target, DType::F32, points_ * width_)),
        weights_(frame.weight(transformed_weights(filters, width_), DType::F32)),
        patch_(scratch(points_ * channels_)),
        inputs_(scratch((blocks_.most_cells() + row_tiles_.spare_rows()) * inputs_pitch_)),
        products_(scratch((blocks_.most_cells() + row_tiles_.spare_rows()) * products_pitch_)),
        results_(scratch(down_.outputs * across_.outputs * width_)) {}

  Size emit() {
    const Size panels = ceil_div(filters_, width_);
    for_each_run(builder_, builder_.first_task(), builder_.end_task(), panels,
                 [&](const Size& block, const Size& first_panel, const Size& end_panel) {
                   const auto [first, count] = blocks_.cells_of(block);
                   frame_.unless_prepared(block, [&] {
                     builder_.loop(0, count, [&](const Size& i) {
                       transform_square_of_input(first + i, settle(inputs_ + i * inputs_pitch_));
                     });
                   });
                   builder_.loop(first_panel, end_panel, [&](const Size& panel) {
                     multiply(count, panel);
                     builder_.loop(0, count, [&](const Size& i) {
                       finish(first + i, panel, settle(products_ + i * products_pitch_));
                     });
                   });
                 });
    return blocks_.fixed_count() * panels;
  }

 private:
  Pointer scratch(const Size& count) { return frame_.scratch(DType::F32, count); }

  // The start of each row of the input under a square, padded and through its prologue.
  struct Patch {
    Pointer start;
    Size pitch;
  };

  Patch fetch(const Size& square) {
    const std::vector<Size> place = digits_of(builder_, square, grid_);
    const Size top = place[1] * down_.outputs - input_.geometry.before[0];
    const Size left = place[2] * across_.outputs - input_.geometry.before[1];
    const Size& height = input_.input_shape[1];
    const Size& width = input_.input_shape[2];
    const auto clipped = [&](const Size& position, const WinogradTransform& axis) {
      return builder_.let(min(max(position, 0), axis.points()));
    };
    const Size first_row = clipped(-top, down_);
    const Size end_row = clipped(height - top, down_);
    const Size first = clipped(-left, across_);
    const Size end = builder_.let(max(clipped(width - left, across_), first));
    const Condition is_whole = builder_.both(builder_.equal(end_row - first_row, down_.points()),
                                             builder_.equal(end - first, across_.points()));
    const auto line = [&](const Size& row) {
      return frame_.point(input_.source)
          .at(line_coordinate, builder_.let(max(place[0] * height + top + row, 0)));
    };
    const auto copy = [&] {
      builder_.loop(first_row, end_row, [&](const Size& row) {
        const Pointer to = settle(patch_ + (row * across_.points() - left) * channels_);
        line(row).sweep(element_coordinate, builder_.let(max(left + first, 0)) * channels_,
                        builder_.let(max(left + end, 0)) * channels_, lanes_.width,
                        [&](Point& point, const Size& element) {
                          store(point.value(), to + element, point.lanes());
                        });
      });
    };
    builder_.when(
        is_whole, [] {},
        [&] { fill(patch_, points_ * channels_, builder_.real(DType::F32, 0), lanes_.width); });
    const Load* in_place = contiguous_load(input_.source);
    const Coordinate& lines = input_.source.coordinates[line_coordinate];
    const std::optional<Size> stride = in_place && lines.size() == 1
                                           ? stride_along(in_place->offset, lines[0].index)
                                           : std::nullopt;
    if (!stride || !provably_nonnegative(*stride)) {
      copy();
      return {patch_, across_.points() * channels_};
    }
    builder_.when(is_whole, [] {}, copy);
    const Size& pitch = *stride;
    const Pointer corner =
        settle(line(0).at(element_coordinate, 0).address(*in_place)) + left * channels_;
    return {select(is_whole, corner, patch_),
            builder_.symbol_for(
                is_whole.known
                    ? builder_.index(*is_whole.known ? pitch : Size(across_.points() * channels_))
                    : select(is_whole.value, builder_.index(pitch),
                             builder_.index(across_.points() * channels_)))};
  }

  void transform_square_of_input(const Size& square, const Pointer& to) {
    const Patch patch = fetch(square);
    // One axis at a time, so that a line's values fit the registers and each cache line is read
    // once.
    const auto transform_lines = [&](const WinogradTransform& axis, const Size& count,
                                     const Pointer& from, const Size& from_step,
                                     const Pointer& into, const Size& into_step) {
      std::vector<Pointer> sources(axis.points());
      for (int i = 0; i < axis.points(); ++i) sources[i] = settle(from + i * from_step);
      for_each_vector(builder_, 0, count, lanes_.width,
                      [&](const Size& channel, const Lanes& lanes) {
                        std::vector<Val> line(axis.points());
                        for (int i = 0; i < axis.points(); ++i)
                          line[i] = load(sources[i] + channel, lanes);
                        line = axis.transform_inputs(line);
                        for (int i = 0; i < axis.points(); ++i)
                          store(line[i], into + (i * into_step + channel), lanes);
                      });
    };
    if (across_.points() == 1)
      return transform_lines(down_, channels_, patch.start, patch.pitch, to, point_pitch_);
    if (down_.points() == 1)
      return transform_lines(across_, channels_, patch.start, channels_, to, point_pitch_);
    const Size row_pitch = across_.points() * point_pitch_;
    builder_.loop(0, across_.points(), [&](const Size& column) {
      transform_lines(down_, channels_, patch.start + column * channels_, patch.pitch,
                      settle(to + column * point_pitch_), row_pitch);
    });
    builder_.loop(0, down_.points(), [&](const Size& row) {
      const Pointer line = settle(to + row * row_pitch);
      transform_lines(across_, channels_, line, point_pitch_, line, point_pitch_);
    });
  }

  Pointer micropanel(const Size& panel, const Size& point) const {
    return weights_ + (panel * points_ + point) * channels_ * width_;
  }

  void multiply(const Size& count, const Size& panel) {
    const int64_t line = frame_.target.cache_line_bytes / byte_width(DType::F32);
    const Size step =
        builder_.let(min(ceil_div(tile_.unrolled_words * width_, row_tiles_.count(count)), line));
    builder_.loop(0, points_, [&](const Size& point) {
      row_tiles_.for_each(builder_, count, [&](const Size& number, const Range& tile) {
        const Size fetched = number * step * (channels_ / tile_.unrolled_words);
        TileProduct product{
            .panel = settle(micropanel(panel, point)),
            .depth = {{0, 1}, channels_},
            .sums = settle(products_ + (tile.first * products_pitch_ + point * width_)),
            .sums_pitch = products_pitch_,
            .adds_to_sums = {false, {}},
            .lookahead = Lookahead{settle(micropanel(panel, point + 1) + fetched), step}};
        const Pointer first = settle(inputs_ + (tile.first * inputs_pitch_ + point * point_pitch_));
        row_tiles_.with_height(builder_, tile.count, [&](int height) {
          product.lhs.clear();
          for (int row = 0; row < height; ++row) product.lhs.push_back(first + row * inputs_pitch_);
          multiply_tile(frame_, tile_, product);
        });
      });
    });
  }

  void finish(const Size& square, const Size& panel, const Pointer& products) {
    const Variable nan_probe = builder_.variable(zeros(builder_, DType::F32, lanes_.width));
    builder_.loop(0, width_, lanes_.width, [&](const Size& column) {
      const Pointer from = settle(products + column);
      const Pointer to = settle(results_ + column);
      transform_square(
          axes_, &WinogradTransform::transform_products,
          [&](int row, int across) {
            return load(from + (row * across_.points() + across) * width_, lanes_);
          },
          [&](int row, int across, const Val& value) {
            store(value, to + (row * across_.outputs + across) * width_, lanes_);
            // Between them, the corners depend on every point.
            const auto is_edge = [](int position, const WinogradTransform& axis) {
              return position == 0 || position == axis.outputs - 1;
            };
            if (is_edge(row, down_) && is_edge(across, across_))
              nan_probe.set(nan_probe.get() + value * real_like(value, 0));
          });
    });
    builder_.when({{}, reduce_lanes(Fn::Or, apply(Fn::IsNan, {nan_probe.get()}))},
                  [&] { convolve_directly(square, panel); });
    emit_epilogue(square, panel);
  }

  // The transforms would spread a NaN or an infinity over the whole square. This is slow, and rare.
  void convolve_directly(const Size& square, const Size& panel) {
    const Patch patch = fetch(square);
    fill(results_, down_.outputs * across_.outputs * width_, builder_.real(DType::F32, 0),
         lanes_.width);
    builder_.loop(0, channels_ * tile_.panel_vectors(), [&](const Size& number) {
      const std::vector<Size> place =
          digits_of(builder_, number, {channels_, tile_.panel_vectors()});
      const Pointer points = settle(micropanel(panel, 0) + number * lanes_.width);
      std::vector<Val> taps;
      transform_square(
          axes_, &WinogradTransform::recover_taps,
          [&](int row, int column) {
            return load(points + (row * across_.points() + column) * channels_ * width_, lanes_);
          },
          [&](int, int, const Val& tap) { taps.push_back(tap); });
      builder_.loop(0, down_.outputs * across_.outputs, [&](const Size& pixel) {
        const std::vector<Size> at = digits_of(builder_, pixel, {down_.outputs, across_.outputs});
        const Pointer corner =
            settle(patch.start + (at[0] * patch.pitch + at[1] * channels_ + place[0]));
        const Pointer result = settle(results_ + (pixel * width_ + place[1] * lanes_.width));
        Val sum = load(result, lanes_);
        for (int tap = 0; tap < std::ssize(taps); ++tap) {
          sum = multiply_add(
              load(corner + (tap / across_.taps * patch.pitch + tap % across_.taps * channels_)),
              taps[tap], sum);
        }
        store(sum, result, lanes_);
      });
    });
  }

  void emit_epilogue(const Size& square, const Size& panel) {
    const std::vector<Size> place = digits_of(builder_, square, grid_);
    const Shape& shape = input_.output_shape;
    const auto extent_along = [&](int axis) {
      const int step = axes_[axis - 1].outputs;
      return builder_.is_multiple(shape[axis], step)
                 ? Size(step)
                 : builder_.let(min(step, shape[axis] - place[axis] * step));
    };
    const Size first = panel * width_;
    const Size end =
        filters_ % width_ == 0 ? first + width_ : builder_.let(min(first + width_, filters_));
    const Point origin = frame_.point(stage_.products.epilogue).at(batch_coordinate, 0);
    const Size across = extent_along(2);
    builder_.loop(0, extent_along(1), [&](const Size& row) {
      const Size start =
          builder_.let((place[0] * shape[1] + place[1] * down_.outputs + row) * shape[2] +
                       place[2] * across_.outputs);
      builder_.loop(0, across, [&](const Size& pixel) {
        const Pointer sums = settle(results_ + ((row * across_.outputs + pixel) * width_ - first));
        origin.at(row_coordinate, start + pixel)
            .sweep(column_coordinate, first, end, lanes_.width,
                   [&](Point& point, const Size& column) {
                     point.anchor_results = {load(sums + column, lanes_)};
                     point.store_all();
                   });
      });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const ConvStage& stage_;
  const SlidingInput& input_;
  WinogradAxes axes_;
  WinogradTransform down_;
  WinogradTransform across_;
  int points_;
  int64_t channels_;
  int64_t filters_;
  Shape grid_;  // Of squares: [images, rows, columns].
  const Tile& tile_;
  Blocks blocks_;
  Lanes lanes_;
  int64_t width_;
  RowTiles row_tiles_;
  Size point_pitch_;
  Size inputs_pitch_;
  Size products_pitch_;

  Pointer weights_;
  Pointer patch_;     // [row][column][channel]
  Pointer inputs_;    // [square][point][channel]
  Pointer products_;  // [square][point][filter of the panel]
  Pointer results_;   // [pixel of a square][filter of the panel]
};

}  // namespace

Size emit(Frame& frame, const ConvStage& stage, const cpu::WinogradSchedule& schedule) {
  const auto along = [&](int axis) {
    return WinogradTransform{schedule.outputs[axis],
                             static_cast<int>(stage.input.geometry.window[axis])};
  };
  return WinogradEmitter(
             frame, stage, schedule,
             {{along(0), along(1)}, cpu::winograd_weights(stage, frame.storages).value()})
      .emit();
}

}  // namespace gw::codegen
