// Pooling and convolutions, with lanes along a line of one channel. A thread copies the padded
// input under a block of results, and slides over that copy. A task is one tile's filters.
#include "base/checked.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/planar_input.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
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
        planes_(*stage.input.planes),
        group_(cpu::group_of(stage)),
        output_(spatial(planes_.output_shape)),
        row_lines_(product(std::span(output_).subspan(1, output_.size() - 2))),
        tile_pixels_(schedule.vectors * schedule.lanes),
        input_(frame, stage, schedule) {
    const auto allocate = [&](const Size& count) -> Sums {
      const Size pitch = odd_pitch(frame.target, stage.dtype, count + tile_pixels_);
      return {frame.scratch(stage.dtype, schedule.block_groups * schedule.filters * pitch), pitch};
    };
    sums_ = allocate((schedule.block_rows * row_lines_ + schedule.lines) * schedule.block_pixels);
    if (schedule.joins_lines) placed_ = allocate(input_.most_places() + schedule.lanes);
    if (stage.weights) weights_ = window_weights(frame, stage, schedule.filters);
  }

  Size emit() {
    const Size groups = floor_div(planes_.output_shape.back(), group_.outputs);
    const Shape grid{planes_.output_shape[0], ceil_div(groups, schedule_.block_groups),
                     ceil_div(output_.front(), schedule_.block_rows),
                     ceil_div(output_.back(), schedule_.block_pixels)};
    const auto emit_block = [&](const Size& number, const Size& first_panel,
                                const Size& end_panel) {
      const std::vector<Size> place = digits_of(builder_, number, grid);
      const auto part = [&](int axis, const Size& size, const Size& total) -> Range {
        if (grid[axis] == 1) return {0, total};
        const Size first = builder_.let(place[axis] * size);
        return {first, builder_.let(exact_div(total, size) ? size : min(size, total - first))};
      };
      const PlanarBlock block{place[0], part(1, schedule_.block_groups, groups),
                              part(2, schedule_.block_rows, output_.front()),
                              part(3, schedule_.block_pixels, output_.back())};
      frame_.unless_prepared(number, [&] { input_.prepare(block); });
      builder_.loop(first_panel, end_panel, [&](const Size& panel) { emit_panel(block, panel); });
    };
    for_each_run(builder_, builder_.first_task(), builder_.end_task(), panels(), emit_block);
    return product(grid) * panels();
  }

 private:
  struct Sums {
    Pointer start;
    Size pitch;  // From filter to filter.
  };

  // One panel of a group, which is numbered within its block.
  struct Filters {
    Size group;
    Size panel;  // Among those of all groups.
  };

  int64_t panels() const { return ceil_divide(group_.outputs, schedule_.filters); }

  Size lines_of(const PlanarBlock& block) const { return block.rows.count * row_lines_; }

  Pointer at(const Sums& sums, const Size& group, const Size& filter) const {
    return sums.start + (group * schedule_.filters + filter) * sums.pitch;
  }

  // Each step is taken for all the groups before the next. A load that straddles stores which have
  // only just been made would wait for them.
  void emit_panel(const PlanarBlock& block, const Size& panel) {
    const Size places = schedule_.joins_lines ? input_.places(block) : Size(0);
    builder_.loop(0, block.groups.count, [&](const Size& group) {
      const Filters filters{group, builder_.let((block.groups.first + group) * panels() + panel)};
      schedule_.joins_lines ? reduce_places(places, filters) : reduce_lines(block, filters);
    });
    if (schedule_.joins_lines) close_gaps(block);
    emit_epilogue(block, panel * schedule_.filters);
  }

  // Stores a tile's sums at `offset`, with its lines `width` apart.
  void store_tile(const std::vector<Variable>& tile, const Sums& sums, const Size& group,
                  const Size& offset, const Size& width) const {
    auto sum = tile.begin();
    for (int line = 0; line < schedule_.lines; ++line) {
      const Pointer to = settle(at(sums, group, 0) + (offset + line * width));
      for (int vector = 0; vector < schedule_.vectors; ++vector) {
        for (int64_t filter = 0; filter < schedule_.filters; ++filter)
          store((sum++)->get(), to + (filter * sums.pitch + vector * schedule_.lanes),
                {schedule_.lanes});
      }
    }
  }

  // The sums lie line after line with no gaps. Tiles go from right to left, so that what idle lanes
  // spill into the next line is written over.
  void reduce_lines(const PlanarBlock& block, const Filters& filters) {
    const Size lines = builder_.let(lines_of(block));
    const Size& width = block.pixels.count;
    const Size tiles = builder_.let(ceil_div(width, tile_pixels_));
    const Pointer planes = input_.start(filters.group * group_.inputs);
    builder_.loop(0, lines, schedule_.lines, [&](const Size& first_line) {
      std::vector<Pointer> starts;
      for (int i = 0; i < (schedule_.shares_lines ? 1 : schedule_.lines); ++i) {
        const Size line = builder_.let(i == 0 ? first_line : min(first_line + i, lines - 1));
        starts.push_back(settle(planes + input_.place_of_line(line) * input_.step()));
      }
      builder_.loop(0, tiles, [&](const Size& from_the_end) {
        const Size pixel = builder_.let((tiles - 1 - from_the_end) * tile_pixels_);
        store_tile(reduce_tile(filters.panel, starts, pixel), sums_, filters.group,
                   first_line * width + pixel, width);
      });
    });
  }

  // Tiles run on from line to line, and so also make sums for the places between them.
  void reduce_places(const Size& places, const Filters& filters) {
    const Pointer planes = settle(input_.start(filters.group * group_.inputs));
    builder_.loop(0, places, tile_pixels_, [&](const Size& place) {
      store_tile(reduce_tile(filters.panel, {planes}, place), placed_, filters.group, place, 0);
    });
  }

  // What a line's last vector spills is written over by the next line.
  void close_gaps(const PlanarBlock& block) {
    const Lanes lanes{schedule_.lanes};
    builder_.loop(0, lines_of(block), [&](const Size& line) {
      const Size place = input_.place_of_line(line);
      builder_.loop(0, block.pixels.count, lanes.width, [&](const Size& pixel) {
        builder_.loop(0, block.groups.count, [&](const Size& group) {
          for (int64_t filter = 0; filter < schedule_.filters; ++filter) {
            store(load(at(placed_, group, filter) + (place + pixel), lanes),
                  at(sums_, group, filter) + (line * block.pixels.count + pixel), lanes);
          }
        });
      });
    });
  }

  // [line][vector][filter]
  std::vector<Variable> reduce_tile(const Size& panel, const std::vector<Pointer>& starts,
                                    const Size& pixel) {
    const Val start =
        splat(literal(builder_, identity(stage_.reduction, stage_.dtype)), schedule_.lanes);
    const auto variables = [&] {
      std::vector<Variable> all(int64_t{schedule_.lines} * schedule_.vectors * schedule_.filters);
      for (Variable& each : all) each = builder_.variable(start);
      return all;
    };
    const int64_t across = planes_.geometry.window.back();
    const int64_t unrolled = schedule_.unrolled_taps;
    const int64_t lines = input_.window_lines();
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
      if (schedule_.shares_lines) {
        return loop(across, lines, [&](const Size& tap) {
          const Size shift =
              input * input_.pitch() + pixel * input_.step() + input_.distance_across(tap);
          take_column(starts[0] + shift, panel * depth + tap * group_.inputs + input, sums);
        });
      }
      loop(lines, across, [&](const Size& number) {
        const Size line = builder_.let(input * input_.pitch() + input_.distance_down(number) +
                                       pixel * input_.step());
        loop(across / unrolled, unrolled, [&](const Size& trip) {
          const Size first_tap = trip * unrolled;
          const Size row = panel * depth + (number * across + first_tap) * group_.inputs + input;
          for (int64_t tap = 0; tap < unrolled; ++tap)
            take_tap(starts, line + input_.distance_across(first_tap + tap),
                     row + tap * group_.inputs, sums);
        });
      });
    });
    return totals;
  }

  Val weight(const Size& row, int64_t filter) const {
    return cast(load(weights_.value() + (row * schedule_.filters + filter)), stage_.dtype);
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
        const Size along = shift + vector % schedule_.vectors * schedule_.lanes * input_.step();
        pixels[vector] =
            load(starts[vector / schedule_.vectors] + along, {schedule_.lanes}, input_.step());
      }
      if (weights_ && !weights.contains(filter)) weights[filter] = weight(weight_row, filter);
      const Variable& sum = sums[vector * filters + filter];
      sum.set(weights_ ? multiply_add(pixels[vector], weights[filter], sum.get())
                       : combine(stage_.reduction, sum.get(), pixels[vector]));
    }
  }

  // One column of the window. Each row of the input is loaded once, for all the lines that read it.
  void take_column(Pointer from, const Size& weight_row, const std::vector<Variable>& sums) {
    const Geometry& geometry = planes_.geometry;
    const int64_t filters = schedule_.filters;
    std::vector<Val> weights;  // [tap][filter]
    // By the row's place within a stride and its number: the tile's line, and its tap.
    std::map<std::pair<int64_t, int64_t>, std::map<int, int64_t>> readers;
    for (int64_t tap = 0; tap < geometry.window[0]; ++tap) {
      for (int64_t filter = 0; filter < filters; ++filter)
        weights.push_back(weight(weight_row + tap * geometry.window[1] * group_.inputs, filter));
      for (int line = 0; line < schedule_.lines; ++line) {
        const int64_t row = line * geometry.strides[0] + tap * geometry.dilations[0];
        readers[{row % geometry.strides[0], row}][line] = tap;
      }
    }
    Size reached;
    for (const auto& [row, taps] : readers) {
      // One moving pointer saves a register for each open distance.
      const Size move = input_.distance_to_row(row.second) - reached;
      from = move.is_constant() ? from + move : pin(from + move);
      reached += move;
      for (int64_t vector = 0; vector < schedule_.vectors; ++vector) {
        const Val pixels =
            load(from + vector * schedule_.lanes * input_.step(), {schedule_.lanes}, input_.step());
        for (const auto& [line, tap] : taps) {
          for (int64_t filter = 0; filter < filters; ++filter) {
            const Variable& sum =
                sums[(int64_t{line} * schedule_.vectors + vector) * filters + filter];
            sum.set(multiply_add(pixels, weights[tap * filters + filter], sum.get()));
          }
        }
      }
    }
  }

  // Whole lines are one run of pixels.
  void emit_epilogue(const PlanarBlock& block, const Size& first_filter) {
    const Size& width = output_.back();
    const Size lines = lines_of(block);
    const Size joined = builder_.let(floor_div(block.pixels.count, width) * (lines - 1));
    const Size length = builder_.let((joined + 1) * block.pixels.count);
    const Size first_line = (block.image * output_.front() + block.rows.first) * row_lines_;
    const Size filters = group_.outputs % schedule_.filters == 0
                             ? Size(schedule_.filters)
                             : min(schedule_.filters, group_.outputs - first_filter);
    const Point origin = frame_.point(stage_.epilogue).at(batch_coordinate, 0);
    const auto emit_channel = [&](const Size& group, const Size& filter) {
      const Size number = (block.groups.first + group) * group_.outputs + first_filter + filter;
      const Point channel = origin.at(column_coordinate, builder_.let(number));
      builder_.loop(0, lines - joined, [&](const Size& line) {
        const Size first = builder_.let((first_line + line) * width + block.pixels.first);
        const Pointer sums = settle(at(sums_, group, filter) + (line * block.pixels.count - first));
        channel.sweep(row_coordinate, first, first + length, schedule_.lanes,
                      [&](Point& point, const Size& pixel) {
                        point.anchor_results = {load(sums + pixel, {schedule_.lanes})};
                        point.store_all();
                      });
      });
    };
    builder_.loop(0, block.groups.count, [&](const Size& group) {
      builder_.loop(0, filters, [&](const Size& filter) { emit_channel(group, filter); });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const WindowStage& stage_;
  const cpu::PlanarSchedule& schedule_;
  const SlidingInput& planes_;
  cpu::WindowGroup group_;
  Shape output_;
  Size row_lines_;
  int64_t tile_pixels_;
  PlanarInput input_;
  Sums sums_;    // [group][filter][line][pixel]
  Sums placed_;  // [group][filter][place], if lines are joined.
  std::optional<Pointer> weights_;
};

}  // namespace

Size emit(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule) {
  return PlanarEmitter(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
