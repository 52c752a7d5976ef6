// Pooling, and convolutions with few filters in a group, with lanes along a line of one channel. A
// task copies the padded input under a block of one group's results, and slides over that copy.
#include "codegen/common/sliding.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/domain.h"
#include "schedule/cpu/window.h"

namespace gw::codegen {
namespace {

class PlanarEmitter {
 public:
  PlanarEmitter(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        input_(*stage.input.planes),
        geometry_(input_.geometry),
        group_(cpu::group_of(stage)),
        output_(spatial(input_.output_shape)),
        middle_(output_.begin() + 1, output_.end() - 1),
        window_lines_(element_count(geometry_.window) / geometry_.window.back()),
        tile_pixels_(schedule.vectors * schedule.lanes),
        region_shape_(cpu::region_under(input_, schedule.block_rows, schedule.block_pixels)) {
    region_shape_.back() = round_up(region_shape_.back(), schedule.lanes);
    region_strides_ = row_major_strides(region_shape_);
    plane_ = odd_pitch(frame.target, stage.dtype, product(region_shape_));
    // The idle lanes of a line's last tile read what follows it.
    const int64_t overhang = (tile_pixels_ + schedule.lanes) * geometry_.strides.back();
    region_ = frame.scratch(stage.dtype, group_.inputs * plane_ + overhang);
    const Size lines = schedule.block_rows * product(middle_);
    if (schedule.pools_down_first)
      pooled_ = frame.scratch(stage.dtype, lines * region_shape_.back() + overhang);
    sums_pitch_ = round_up((lines + schedule.lines) * schedule.block_pixels + tile_pixels_,
                           schedule.lanes);
    sums_ = frame.scratch(stage.dtype, group_.outputs * sums_pitch_);
    if (stage.weights) weights_ = window_weights(frame, stage, group_.outputs);
  }

  Size emit() {
    const Shape grid{input_.output_shape[0], floor_div(input_.output_shape.back(), group_.outputs),
                     ceil_div(output_.front(), schedule_.block_rows),
                     ceil_div(output_.back(), schedule_.block_pixels)};
    builder_.loop(builder_.first_task(), builder_.end_task(), [&](const Size& task) {
      const std::vector<Size> place = digits_of(builder_, task, grid);
      const auto part = [&](int axis, const Size& size, const Size& total) -> Range {
        if (grid[axis] == 1) return {0, total};
        const Size first = builder_.let(place[axis] * size);
        return {first, exact_div(total, size) ? size : builder_.let(min(size, total - first))};
      };
      const Block block{place[0], place[1], part(2, schedule_.block_rows, output_.front()),
                        part(3, schedule_.block_pixels, output_.back())};
      copy_region(block);
      if (schedule_.pools_down_first) pool_down(block);
      reduce(block);
      emit_epilogue(block);
    });
    return product(grid);
  }

 private:
  struct Block {
    Size image;
    Size group;
    Range rows;
    Range pixels;
  };

  Size lines_of(const Block& block) const { return block.rows.count * product(middle_); }

  void copy_region(const Block& block) {
    Shape lines = cpu::region_under(input_, block.rows.count, block.pixels.count);
    const Size length = lines.back();
    lines.pop_back();
    const Shape none(geometry_.rank(), 0);
    if (geometry_.before != none || geometry_.after != none) {
      fill(region_, round_up(group_.inputs * plane_, schedule_.lanes),
           cast(window_border(builder_, stage_), stage_.dtype), schedule_.lanes);
    }
    const Size left = block.pixels.first * geometry_.strides.back() - geometry_.before.back();
    const Size first = builder_.let(max(left, 0));
    const Size count =
        builder_.let(max(min(left + length, input_.input_shape.end()[-2]) - first, 0));
    builder_.loop(0, product(lines), [&](const Size& number) {
      std::vector<Size> padded = digits_of(builder_, number, lines);
      const Pointer to = region_ + (dot(padded, region_strides_) + first - left);
      padded[0] += block.rows.first * geometry_.strides[0];
      padded.push_back(first + geometry_.before.back());
      const Located source = locate(builder_, input_, block.image, padded);
      builder_.when(source.inside, [&] {
        pack_block(frame_.point(input_.source).at(batch_coordinate, builder_.let(source.line)),
                   {block.group * group_.inputs, group_.inputs}, {first, count}, to, plane_,
                   schedule_.lanes);
      });
    });
  }

  // Where the windows of one of a block's lines start in the region.
  Size corner_of(const Size& line) {
    Shape extents = middle_;
    extents.insert(extents.begin(), 0);
    std::vector<Size> position = digits_of(builder_, line, extents);
    for (size_t axis = 0; axis < position.size(); ++axis) position[axis] *= geometry_.strides[axis];
    return builder_.let(dot(position, region_strides_));
  }

  Size offset_of_line(const Size& window_line) {
    const std::vector<Size> offsets =
        tap_offsets(builder_, geometry_, window_line * geometry_.window.back());
    return builder_.let(dot({offsets.begin(), offsets.end() - 1}, region_strides_));
  }

  void pool_down(const Block& block) {
    const Size& pitch = region_shape_.back();
    const Lanes lanes{schedule_.lanes};
    builder_.loop(0, lines_of(block), [&](const Size& line) {
      const Pointer corner = settle(region_ + corner_of(line));
      builder_.loop(0, pitch, lanes.width, [&](const Size& pixel) {
        const Variable total = builder_.variable(load(corner + pixel, lanes));
        const auto take = [&](const Size& number) {
          total.set(apply(combiner(stage_.reduction),
                          {total.get(), load(corner + (offset_of_line(number) + pixel), lanes)}));
        };
        if (window_lines_ <= schedule_.unrolled_taps) {
          for (int64_t number = 1; number < window_lines_; ++number) take(number);
        } else {
          builder_.loop(1, window_lines_, take);
        }
        store(total.get(), pooled_ + (line * pitch + pixel), lanes);
      });
    });
  }

  // The sums lie line after line with no gaps. Tiles go from right to left, so that what idle lanes
  // spill into the next line is written over.
  void reduce(const Block& block) {
    const Size lines = builder_.let(lines_of(block));
    const Size tiles = builder_.let(ceil_div(block.pixels.count, tile_pixels_));
    builder_.loop(0, lines, schedule_.lines, [&](const Size& first_line) {
      std::vector<Pointer> starts;
      for (int i = 0; i < schedule_.lines; ++i) {
        const Size line = builder_.let(i == 0 ? first_line : min(first_line + i, lines - 1));
        starts.push_back(settle(schedule_.pools_down_first ? pooled_ + line * region_shape_.back()
                                                           : region_ + corner_of(line)));
      }
      builder_.loop(0, tiles, [&](const Size& from_the_end) {
        const Size pixel = builder_.let((tiles - 1 - from_the_end) * tile_pixels_);
        const std::vector<Variable> sums = reduce_tile(block.group, starts, pixel);
        auto sum = sums.begin();
        for (int line = 0; line < schedule_.lines; ++line) {
          const Pointer to = settle(sums_ + ((first_line + line) * block.pixels.count + pixel));
          for (int vector = 0; vector < schedule_.vectors; ++vector) {
            for (int64_t filter = 0; filter < group_.outputs; ++filter)
              store((sum++)->get(), to + (filter * sums_pitch_ + vector * schedule_.lanes),
                    {schedule_.lanes});
          }
        }
      });
    });
  }

  // [line][vector][filter]
  std::vector<Variable> reduce_tile(const Size& group, const std::vector<Pointer>& starts,
                                    const Size& pixel) {
    const Val start = splat(literal(builder_, identity(stage_.reduction, stage_.dtype)),
                            schedule_.lanes);
    std::vector<Variable> sums(starts.size() * schedule_.vectors * group_.outputs);
    for (Variable& sum : sums) sum = builder_.variable(start);

    const int64_t across = geometry_.window.back();
    const int64_t depth = window_lines_ * across * group_.inputs;
    builder_.loop(0, group_.inputs, [&](const Size& input) {
      builder_.loop(0, schedule_.pools_down_first ? 1 : window_lines_, [&](const Size& number) {
        const Size line = input * plane_ + offset_of_line(number);
        builder_.loop(0, across, schedule_.unrolled_taps, [&](const Size& first_tap) {
          const Size shift = builder_.let(line + pixel * geometry_.strides.back() +
                                          first_tap * geometry_.dilations.back());
          const Size row = group * depth + (number * across + first_tap) * group_.inputs + input;
          for (int64_t tap = 0; tap < schedule_.unrolled_taps; ++tap) {
            take_tap(starts, shift + tap * geometry_.dilations.back(), row + tap * group_.inputs,
                     sums);
          }
        });
      });
    });
    return sums;
  }

  void take_tap(const std::vector<Pointer>& starts, const Size& shift, const Size& weight_row,
                const std::vector<Variable>& sums) {
    std::vector<Val> weights;
    for (int64_t filter = 0; weights_ && filter < group_.outputs; ++filter) {
      const Val weight = load(*weights_ + (weight_row * group_.outputs + filter));
      weights.push_back(splat(cast(weight, stage_.dtype), schedule_.lanes));
    }
    const int64_t stride = geometry_.strides.back();
    auto sum = sums.begin();
    for (const Pointer& line : starts) {
      for (int vector = 0; vector < schedule_.vectors; ++vector) {
        const Val value =
            load(line + (shift + vector * schedule_.lanes * stride), {schedule_.lanes}, stride);
        for (int64_t filter = 0; filter < group_.outputs; ++filter, ++sum) {
          sum->set(weights_ ? multiply_add(value, weights[filter], sum->get())
                            : apply(combiner(stage_.reduction), {sum->get(), value}));
        }
      }
    }
  }

  // Whole lines are one run of pixels.
  void emit_epilogue(const Block& block) {
    const Size& width = output_.back();
    const Size lines = lines_of(block);
    const Size joined = builder_.let(floor_div(block.pixels.count, width) * (lines - 1));
    const Size length = builder_.let((joined + 1) * block.pixels.count);
    const Size first_line = (block.image * output_.front() + block.rows.first) * product(middle_);
    const Point origin = frame_.point(stage_.epilogue).at(batch_coordinate, 0);
    builder_.loop(0, group_.outputs, [&](const Size& filter) {
      const Point channel =
          origin.at(column_coordinate, builder_.let(block.group * group_.outputs + filter));
      builder_.loop(0, lines - joined, [&](const Size& line) {
        const Size first = builder_.let((first_line + line) * width + block.pixels.first);
        const Pointer sums =
            settle(sums_ + (filter * sums_pitch_ + line * block.pixels.count - first));
        channel.sweep(row_coordinate, first, first + length, schedule_.lanes,
                      [&](Point& point, const Size& pixel) {
                        point.anchor_results = {load(sums + pixel, {schedule_.lanes})};
                        point.store_all();
                      });
      });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const WindowStage& stage_;
  const cpu::PlanarSchedule& schedule_;
  const SlidingInput& input_;
  const Geometry& geometry_;
  cpu::WindowGroup group_;
  Shape output_;
  Shape middle_;  // The output's axes between its rows and its pixels.
  int64_t window_lines_;
  int64_t tile_pixels_;
  Shape region_shape_;
  Shape region_strides_;
  Size plane_;
  Size sums_pitch_;
  Pointer region_;  // [input of the group][row][middle...][pixel]
  Pointer pooled_;  // [line of the output][pixel of the region]
  Pointer sums_;    // [filter][line][pixel]
  std::optional<Pointer> weights_;
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule) {
  return PlanarEmitter(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
