// Pooling and convolutions, with lanes along a line of one channel. A thread copies the padded
// input under a block of one group's results, and slides over that copy. A task is one tile's
// filters.
#include "base/checked.h"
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
    const int64_t stride = geometry_.strides.back();
    region_shape_.back() = round_up(region_shape_.back(), schedule.lanes);
    // The idle lanes of a line's last tile read what follows it.
    const int64_t overhang = (tile_pixels_ + 2 * schedule.lanes) * stride;
    const auto allocate = [&](const Shape& shape, int64_t planes) -> Planes {
      const Size pitch = odd_pitch(frame.target, stage.dtype, product(shape));
      return {frame.scratch(stage.dtype, planes * pitch + overhang), row_major_strides(shape),
              pitch};
    };
    source_ = region_ = allocate(region_shape_, group_.inputs);
    const Size lines = schedule.block_rows * product(middle_);
    if (schedule.pools_down_first) source_ = allocate({lines, region_shape_.back()}, 1);
    if (schedule.splits_phases) {
      Shape shape = region_shape_;
      phase_pitch_ = round_up(ceil_div(shape.back(), stride), schedule.lanes);
      shape.back() = phases() * phase_pitch_;
      source_ = allocate(shape, group_.inputs);
    }
    sums_pitch_ = odd_pitch(frame.target, stage.dtype,
                            (lines + schedule.lines) * schedule.block_pixels + tile_pixels_);
    sums_ = frame.scratch(stage.dtype, schedule.filters * sums_pitch_);
    if (stage.weights) weights_ = window_weights(frame, stage, schedule.filters);
  }

  Size emit() {
    const Shape grid{input_.output_shape[0], floor_div(input_.output_shape.back(), group_.outputs),
                     ceil_div(output_.front(), schedule_.block_rows),
                     ceil_div(output_.back(), schedule_.block_pixels)};
    const int64_t panels = ceil_divide(group_.outputs, schedule_.filters);
    const auto emit_block = [&](const Size& number, const Size& first_panel,
                                const Size& end_panel) {
      const std::vector<Size> place = digits_of(builder_, number, grid);
      const auto part = [&](int axis, const Size& size, const Size& total) -> Range {
        if (grid[axis] == 1) return {0, total};
        const Size first = builder_.let(place[axis] * size);
        return {first, exact_div(total, size) ? size : builder_.let(min(size, total - first))};
      };
      const Block block{place[0], place[1], part(2, schedule_.block_rows, output_.front()),
                        part(3, schedule_.block_pixels, output_.back())};
      frame_.unless_prepared(number, [&] {
        copy_region(block);
        if (schedule_.pools_down_first) pool_down(block);
        if (schedule_.splits_phases) split_phases();
      });
      builder_.loop(first_panel, end_panel, [&](const Size& panel) {
        reduce(block, builder_.let(block.group * panels + panel));
        const Size first = panel * schedule_.filters;
        emit_epilogue(block, {block.group * group_.outputs + first,
                              group_.outputs % schedule_.filters == 0
                                  ? Size(schedule_.filters)
                                  : min(schedule_.filters, group_.outputs - first)});
      });
    };
    for_each_run(builder_, builder_.first_task(), builder_.end_task(), panels, emit_block);
    return product(grid) * panels;
  }

 private:
  struct Block {
    Size image;
    Size group;
    Range rows;
    Range pixels;
  };

  struct Planes {
    Pointer start;
    Shape strides;
    Size pitch;
  };

  // The places within a stride that some tap reads.
  int64_t phases() const {
    return std::min(geometry_.strides.back(), geometry_.span(geometry_.rank() - 1));
  }

  Size lines_of(const Block& block) const { return block.rows.count * product(middle_); }

  void copy_region(const Block& block) {
    Shape lines = cpu::region_under(input_, block.rows.count, block.pixels.count);
    const Size length = lines.back();
    lines.pop_back();
    const Shape none(geometry_.rank(), 0);
    if (geometry_.before != none || geometry_.after != none) {
      fill(region_.start, round_up(group_.inputs * region_.pitch, schedule_.lanes),
           cast(window_border(builder_, stage_), stage_.dtype), schedule_.lanes);
    }
    const Size left = block.pixels.first * geometry_.strides.back() - geometry_.before.back();
    const Size first = builder_.let(max(left, 0));
    const Size count =
        builder_.let(max(min(left + length, input_.input_shape.end()[-2]) - first, 0));
    builder_.loop(0, product(lines), [&](const Size& number) {
      std::vector<Size> padded = digits_of(builder_, number, lines);
      const Pointer to = region_.start + (dot(padded, region_.strides) + first - left);
      padded[0] += block.rows.first * geometry_.strides[0];
      padded.push_back(first + geometry_.before.back());
      const Located source = locate(builder_, input_, block.image, padded);
      builder_.when(source.inside, [&] {
        pack_block(frame_.point(input_.source).at(batch_coordinate, builder_.let(source.line)),
                   {block.group * group_.inputs, group_.inputs}, {first, count}, to, region_.pitch,
                   schedule_.lanes);
      });
    });
  }

  // Where the windows of one of a block's lines start in some planes.
  Size corner_of(const Planes& planes, const Size& line) {
    Shape extents = middle_;
    extents.insert(extents.begin(), 0);
    std::vector<Size> position = digits_of(builder_, line, extents);
    for (size_t axis = 0; axis < position.size(); ++axis) position[axis] *= geometry_.strides[axis];
    return builder_.let(dot(position, planes.strides));
  }

  Size offset_of_line(const Planes& planes, const Size& window_line) {
    const std::vector<Size> offsets =
        tap_offsets(builder_, geometry_, window_line * geometry_.window.back());
    return builder_.let(dot({offsets.begin(), offsets.end() - 1}, planes.strides));
  }

  void pool_down(const Block& block) {
    const Size& pitch = region_shape_.back();
    const Lanes lanes{schedule_.lanes};
    builder_.loop(0, lines_of(block), [&](const Size& line) {
      const Pointer corner = settle(region_.start + corner_of(region_, line));
      builder_.loop(0, pitch, lanes.width, [&](const Size& pixel) {
        const Variable total = builder_.variable(load(corner + pixel, lanes));
        const auto take = [&](const Size& number) {
          const Val element = load(corner + (offset_of_line(region_, number) + pixel), lanes);
          total.set(combine(stage_.reduction, total.get(), element));
        };
        if (window_lines_ <= schedule_.unrolled_taps) {
          for (int64_t number = 1; number < window_lines_; ++number) take(number);
        } else {
          builder_.loop(1, window_lines_, take);
        }
        store(total.get(), source_.start + (line * pitch + pixel), lanes);
      });
    });
  }

  void split_phases() {
    const int64_t stride = geometry_.strides.back();
    const Lanes lanes{schedule_.lanes};
    const Size lines = product(std::span(region_shape_).first(region_shape_.size() - 1));
    builder_.loop(0, group_.inputs, [&](const Size& input) {
      builder_.loop(0, lines, [&](const Size& line) {
        const Pointer from =
            settle(region_.start + (input * region_.pitch + line * region_shape_.back()));
        const Pointer to =
            settle(source_.start + (input * source_.pitch + line * phases() * phase_pitch_));
        builder_.loop(0, phases(), [&](const Size& phase) {
          builder_.loop(0, phase_pitch_, lanes.width, [&](const Size& pixel) {
            store(load(from + (pixel * stride + phase), lanes, stride),
                  to + (phase * phase_pitch_ + pixel), lanes);
          });
        });
      });
    });
  }

  // The sums lie line after line with no gaps. Tiles go from right to left, so that what idle lanes
  // spill into the next line is written over.
  void reduce(const Block& block, const Size& panel) {
    const Size lines = builder_.let(lines_of(block));
    const Size tiles = builder_.let(ceil_div(block.pixels.count, tile_pixels_));
    builder_.loop(0, lines, schedule_.lines, [&](const Size& first_line) {
      std::vector<Pointer> starts;
      for (int i = 0; i < schedule_.lines; ++i) {
        const Size line = builder_.let(i == 0 ? first_line : min(first_line + i, lines - 1));
        starts.push_back(
            settle(source_.start + (schedule_.pools_down_first ? line * region_shape_.back()
                                                               : corner_of(source_, line))));
      }
      builder_.loop(0, tiles, [&](const Size& from_the_end) {
        const Size pixel = builder_.let((tiles - 1 - from_the_end) * tile_pixels_);
        const std::vector<Variable> sums = reduce_tile(panel, starts, pixel);
        auto sum = sums.begin();
        for (int line = 0; line < schedule_.lines; ++line) {
          const Pointer to = settle(sums_ + ((first_line + line) * block.pixels.count + pixel));
          for (int vector = 0; vector < schedule_.vectors; ++vector) {
            for (int64_t filter = 0; filter < schedule_.filters; ++filter)
              store((sum++)->get(), to + (filter * sums_pitch_ + vector * schedule_.lanes),
                    {schedule_.lanes});
          }
        }
      });
    });
  }

  // [line][vector][filter]
  std::vector<Variable> reduce_tile(const Size& panel, const std::vector<Pointer>& starts,
                                    const Size& pixel) {
    const Val start =
        splat(literal(builder_, identity(stage_.reduction, stage_.dtype)), schedule_.lanes);
    const auto variables = [&] {
      std::vector<Variable> all(starts.size() * schedule_.vectors * schedule_.filters);
      for (Variable& each : all) each = builder_.variable(start);
      return all;
    };
    const int64_t across = geometry_.window.back();
    const int64_t unrolled = schedule_.unrolled_taps;
    const int64_t lines = schedule_.pools_down_first ? 1 : window_lines_;
    const int64_t depth = lines * across * group_.inputs;
    const int64_t most_terms = schedule_.block_terms.value_or(depth);
    const std::vector<Variable> sums = variables();
    const std::vector<Variable> totals = depth > most_terms ? variables() : sums;

    // The one loop of the nest within which a sum outgrows a block is cut into blocks.
    const auto loop = [&](int64_t trips, int64_t terms, const auto& body) {
      if (terms > most_terms || trips * terms <= most_terms) return builder_.loop(0, trips, body);
      for_each_block(builder_, 0, trips, most_terms / terms,
                     [&](const Size& first, const Size& count) {
                       builder_.loop(first, first + count, body);
                       for (size_t i = 0; i < sums.size(); ++i) {
                         totals[i].set(combine(stage_.reduction, totals[i].get(), sums[i].get()));
                         sums[i].set(start);
                       }
                     });
    };
    loop(group_.inputs, lines * across, [&](const Size& input) {
      loop(lines, across, [&](const Size& number) {
        const Size down = schedule_.pools_down_first ? Size(0) : offset_of_line(source_, number);
        const Size line = builder_.let(input * source_.pitch + down + pixel * step());
        loop(across / unrolled, unrolled, [&](const Size& trip) {
          const Size first_tap = trip * unrolled;
          const Size row = panel * depth + (number * across + first_tap) * group_.inputs + input;
          for (int64_t tap = 0; tap < unrolled; ++tap)
            take_tap(starts, line + place_of(first_tap + tap), row + tap * group_.inputs, sums);
        });
      });
    });
    return totals;
  }

  // How far apart a tile finds neighbouring windows.
  int64_t step() const { return schedule_.splits_phases ? 1 : geometry_.strides.back(); }

  Size place_of(const Size& tap) const {
    Size offset = tap * geometry_.dilations.back();
    if (!schedule_.splits_phases) return offset;
    const int64_t stride = geometry_.strides.back();
    return floor_mod(offset, stride) * phase_pitch_ + floor_div(offset, stride);
  }

  // The fewer of the pixels and the weights are loaded first, and stay in registers.
  void take_tap(const std::vector<Pointer>& starts, const Size& shift, const Size& weight_row,
                const std::vector<Variable>& sums) {
    const int64_t filters = schedule_.filters;
    const int64_t count = std::ssize(starts) * schedule_.vectors;
    std::map<int64_t, Val> pixels;
    std::map<int64_t, Val> weights;
    for (int64_t number = 0; number < count * filters; ++number) {
      const int64_t vector = count < filters ? number % count : number / filters;
      const int64_t filter = count < filters ? number / count : number % filters;
      if (!pixels.contains(vector)) {
        const Size along = shift + vector % schedule_.vectors * schedule_.lanes * step();
        pixels[vector] =
            load(starts[vector / schedule_.vectors] + along, {schedule_.lanes}, step());
      }
      if (weights_ && !weights.contains(filter))
        weights[filter] = cast(load(*weights_ + (weight_row * filters + filter)), stage_.dtype);
      const Variable& sum = sums[vector * filters + filter];
      sum.set(weights_ ? multiply_add(pixels[vector], weights[filter], sum.get())
                       : combine(stage_.reduction, sum.get(), pixels[vector]));
    }
  }

  // Whole lines are one run of pixels.
  void emit_epilogue(const Block& block, const Range& filters) {
    const Size& width = output_.back();
    const Size lines = lines_of(block);
    const Size joined = builder_.let(floor_div(block.pixels.count, width) * (lines - 1));
    const Size length = builder_.let((joined + 1) * block.pixels.count);
    const Size first_line = (block.image * output_.front() + block.rows.first) * product(middle_);
    const Point origin = frame_.point(stage_.epilogue).at(batch_coordinate, 0);
    builder_.loop(0, filters.count, [&](const Size& filter) {
      const Point channel = origin.at(column_coordinate, builder_.let(filters.first + filter));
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
  Size phase_pitch_;
  Size sums_pitch_;
  Planes region_;  // [input of the group][row][middle...][pixel]
  Planes source_;  // What tiles read: the region, or what a first pass has made of it.
  Pointer sums_;   // [filter][line][pixel]
  std::optional<Pointer> weights_;
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule) {
  return PlanarEmitter(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
