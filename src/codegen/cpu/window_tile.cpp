#include "codegen/cpu/window_tile.h"

#include "base/checked.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/window.h"

namespace gw::codegen {

Pointer window_weights(Frame& frame, const WindowStage& stage, int64_t panel) {
  const Formula& weights = stage.weights.value();
  const int64_t depth = weights.extent(row_coordinate).constant();
  const ExprId stored = under_cast(weights, weights.values[0], stage.dtype);
  if (const auto view = view_of(weights, stored, frame.storages)) {
    const PanelLayout layout{view->tensor.dtype(), depth, panel};
    return frame.weight(pack_panels({&*view, 1}, layout, frame.tables), layout.dtype);
  }
  const Size channels = weights.extent(column_coordinate);
  const Pointer packed = frame.scratch(stage.dtype, depth * round_up(channels, panel));
  const Point source = frame.point(weights).at(batch_coordinate, 0);
  for_each_block(frame.builder, 0, channels, panel, [&](const Size& first, const Size& count) {
    pack_block(source, {0, depth}, {first, count}, packed + first * depth, panel,
               frame.target.lanes(stage.dtype));
  });
  return packed;
}

Val window_border(Builder& builder, const WindowStage& stage) {
  const DType stored = value_type(stage.input.source);
  return stage.weights ? cast(builder.integer(DType::U8, stage.input.fill), stored)
                       : literal(builder, identity(stage.reduction, stored));
}

WindowTile::WindowTile(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule)
    : builder_(frame.builder),
      stage_(stage),
      geometry_(stage.input.geometry),
      inputs_(cpu::group_of(stage).inputs),
      outputs_(cpu::group_of(stage).outputs),
      unrolled_taps_(schedule.unrolled_taps),
      pixels_(schedule.pixels),
      width_(schedule.lanes),
      vector_groups_(static_cast<int>(width_ / outputs_)),
      most_edge_tiles_(schedule.most_edge_tiles) {
  border_ = window_border(builder_, stage);
  padding_ = frame.scratch(border_.dtype, width_);
  store(border_, padding_, {width_});
  if (stage.weights) weights_ = window_weights(frame, stage, vector_groups_ * outputs_);
}

Condition WindowTile::is_interior(const Size& first_pixel) {
  const Size left = first_pixel * geometry_.strides.back() - geometry_.before.back();
  const Size right =
      left + (pixels_ - 1) * geometry_.strides.back() + geometry_.span(geometry_.rank() - 1);
  const Condition starts_inside = builder_.less(-1, left);
  return builder_.both(starts_inside, builder_.less(right, stage_.input.input_shape.end()[-2] + 1));
}

// The first pixels of the tiles that aren't interior, if they are known and few.
std::optional<std::vector<int64_t>> WindowTile::edge_tiles() const {
  const Size& length = stage_.input.output_shape.end()[-2];
  const Size& input_length = stage_.input.input_shape.end()[-2];
  if (!is_static({length, input_length, geometry_.before.back()})) return std::nullopt;
  const int64_t step = pixels_ * geometry_.strides.back();
  const int64_t reach = step - geometry_.strides.back() + geometry_.span(geometry_.rank() - 1);
  const int64_t before = geometry_.before.back().constant();
  const int64_t tiles = ceil_divide(length.constant(), pixels_);
  const int64_t first_inner = std::min(ceil_divide(before, step), tiles);
  const int64_t end_inner = std::clamp(
      floor_divide(input_length.constant() + before - reach, step) + 1, first_inner, tiles);
  if (first_inner + tiles - end_inner > most_edge_tiles_) return std::nullopt;
  std::vector<int64_t> firsts;
  for (int64_t tile = 0; tile < first_inner; ++tile) firsts.push_back(tile * pixels_);
  for (int64_t tile = end_inner; tile < tiles; ++tile) firsts.push_back(tile * pixels_);
  return firsts;
}

void WindowTile::reduce(const WindowLines& lines, const Size& first_pixel, const Range& channels,
                        const Pointer& sums, const Size& pitch) {
  const Size first_group = builder_.let(floor_div(channels.first, outputs_));
  const Size groups = builder_.let(floor_div(channels.count, outputs_));
  const auto emit = [&](const Tile& tile, const Pointer& to) {
    for_each_vector(
        builder_, 0, groups, vector_groups_, [&](const Size& group, const Lanes& lanes) {
          const std::vector<Variable> results =
              reduce_slice(tile, {first_group + group, lanes.active});
          // The next vector's results replace any idle lanes.
          for (int pixel = 0; pixel < tile.count; ++pixel)
            store(results[pixel].get(), to + (pixel * pitch + group * outputs_), {width_});
        });
  };
  const auto interior = [&] { emit({lines, first_pixel, pixels_, true}, sums); };

  const std::optional<std::vector<int64_t>> edges = edge_tiles();
  if (!edges) {
    // Pixels past the line's end are computed too, and never stored.
    return builder_.when(is_interior(first_pixel), interior,
                         [&] { emit({lines, first_pixel, pixels_, false}, sums); });
  }
  const int64_t length = stage_.input.output_shape.end()[-2].constant();
  const bool has_interior = std::ssize(*edges) < ceil_divide(length, pixels_);
  const std::function<void(size_t)> choose = [&](size_t number) {
    if (number == edges->size()) return interior();
    const int64_t first = (*edges)[number];
    const auto edge = [&] { emit({lines, first, std::min(pixels_, length - first), false}, sums); };
    if (number + 1 == edges->size() && !has_interior) return edge();
    builder_.when(builder_.equal(first_pixel, first), edge, [&] { choose(number + 1); });
  };
  choose(0);
}

std::vector<Variable> WindowTile::reduce_slice(const Tile& tile, const Slice& slice) {
  const Val start = literal(builder_, identity(stage_.reduction, stage_.dtype));
  std::vector<Variable> sums(tile.count);
  for (Variable& sum : sums) sum = builder_.variable(splat(start, width_));

  const int64_t across = geometry_.window.back();
  builder_.loop(0, element_count(geometry_.window) / across, [&](const Size& number) {
    const Val offset = load(tile.lines.starts + number);
    const auto inside = [&] {
      const Pointer line =
          settle(tile.lines.input + (builder_.symbol_for(offset) + slice.first_group * inputs_));
      builder_.loop(0, across, unrolled_taps_, [&](const Size& tap) {
        take_line(tile, slice, line, number * across + tap, tap, sums);
      });
    };
    builder_.when({{}, compare("sge", offset, builder_.index(0))}, inside,
                  [&] { take_padding(slice, number * across, sums); });
  });
  return sums;
}

Val WindowTile::weight(const Slice& slice, const Size& row) const {
  const int64_t panel = vector_groups_ * outputs_;
  const Pointer from = *weights_ + (slice.first_group * outputs_ * depth() + row * panel);
  return cast(load(from, {width_, panel}), stage_.dtype);
}

Val WindowTile::column(const Tile& tile, const Pointer& line, const Size& position,
                       const Slice& slice) {
  const Shape& shape = stage_.input.input_shape;
  Pointer from = line + position * shape.back();
  if (!tile.is_interior) {
    const Condition after_start = builder_.less(-1, position);
    const Condition inside = builder_.both(after_start, builder_.less(position, shape.end()[-2]));
    if (inside.known == false) return cast(border_, stage_.dtype);
    if (!inside.known) from = select(inside, from, padding_);
  }
  return cast(load(from, {width_, slice.groups * inputs_}), stage_.dtype);
}

// In each lane, one of the inputs of that lane's group.
Val WindowTile::spread(const Val& column, int64_t input) const {
  if (outputs_ == 1 || column.lanes == 1) return column;
  std::vector<int> picks(width_);
  for (int lane = 0; lane < width_; ++lane) {
    picks[lane] =
        static_cast<int>(std::min<int64_t>(lane / outputs_, vector_groups_ - 1) * inputs_ + input);
  }
  return pick_lanes(column, column, picks);
}

// Takes in the unrolled taps from `first_tap` on, which is the tap `across` of its line.
void WindowTile::take_line(const Tile& tile, const Slice& slice, const Pointer& line,
                           const Size& first_tap, const Size& across,
                           std::span<const Variable> sums) {
  const int64_t stride = geometry_.strides.back();
  const int64_t dilation = geometry_.dilations.back();
  struct Use {
    int64_t pixel;
    int64_t tap;
  };
  std::map<int64_t, std::vector<Use>> uses;  // By column.
  for (int64_t pixel = 0; pixel < tile.count; ++pixel) {
    for (int64_t tap = 0; tap < unrolled_taps_; ++tap)
      uses[pixel * stride + tap * dilation].push_back({pixel, tap});
  }

  const Size left = tile.first * stride + across * dilation - geometry_.before.back();
  std::map<int64_t, Val> columns;
  for (int64_t input = 0; input < inputs_; ++input) {
    std::vector<Val> weights;
    for (int64_t tap = 0; weights_ && tap < unrolled_taps_; ++tap)
      weights.push_back(weight(slice, (first_tap + tap) * inputs_ + input));
    for (const auto& [position, users] : uses) {
      if (input == 0) columns[position] = column(tile, line, left + position, slice);
      const Val value = spread(columns[position], input);
      for (const auto& [pixel, tap] : users) {
        const Val sum = sums[pixel].get();
        sums[pixel].set(weights_ ? multiply_add(value, weights[tap], sum)
                                 : combine(stage_.reduction, sum, value));
      }
    }
  }
}

// A border of zeros still counts: a weight may be infinite.
void WindowTile::take_padding(const Slice& slice, const Size& first_tap,
                              std::span<const Variable> sums) {
  if (!weights_) return;
  const Variable total = builder_.variable(zeros(builder_, stage_.dtype, width_));
  builder_.loop(0, geometry_.window.back() * inputs_, [&](const Size& row) {
    total.set(multiply_add(cast(border_, stage_.dtype), weight(slice, first_tap * inputs_ + row),
                           total.get()));
  });
  for (const Variable& sum : sums) sum.set(sum.get() + total.get());
}

}  // namespace gw::codegen
