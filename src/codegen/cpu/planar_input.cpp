#include "codegen/cpu/planar_input.h"

#include "codegen/common/sliding.h"
#include "codegen/cpu/packing.h"
#include "codegen/cpu/window_tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "schedule/cpu/window.h"

namespace gw::codegen {

PlanarInput::PlanarInput(Frame& frame, const WindowStage& stage,
                         const cpu::PlanarSchedule& schedule)
    : frame_(frame),
      builder_(frame.builder),
      stage_(stage),
      schedule_(schedule),
      input_(*stage.input.planes),
      geometry_(input_.geometry),
      inputs_(cpu::group_of(stage).inputs),
      stride_(geometry_.strides.back()),
      window_lines_(element_count(geometry_.window) / geometry_.window.back()),
      outer_rank_(geometry_.rank() - 1),
      middle_(input_.output_shape.begin() + 2, input_.output_shape.end() - 2) {
  Shape shape = cpu::region_under(input_, schedule.block_rows, schedule.block_pixels);
  for (int axis = 0; axis <= outer_rank_; ++axis)
    shape[axis] = ceil_div(shape[axis], geometry_.strides[axis]);
  if (stride_ == 1 && !schedule.joins_lines) shape.back() = round_up(shape.back(), schedule.lanes);
  for (int axis = outer_rank_; axis-- > 0;) shape.insert(shape.begin(), phases(axis));
  strides_ = row_major_strides(shape);
  plane_places_ = round_up(product(shape), schedule.lanes);

  // The idle lanes and lines of a last tile read what follows it.
  const Size idle_lines = schedule.shares_lines ? schedule.lines * shape.back() : Size(0);
  const Size overhang = (idle_lines + int64_t{schedule.vectors + 2} * schedule.lanes) * stride_;
  const auto allocate = [&](int64_t elements_for_a_place) -> Planes {
    const Size pitch = odd_pitch(frame.target, stage.dtype, plane_places_ * elements_for_a_place);
    return {frame.scratch(stage.dtype, schedule.block_groups * inputs_ * pitch + overhang), pitch};
  };
  source_ = region_ = allocate(stride_);
  if (schedule.pools_down_first) source_ = allocate(stride_);
  if (schedule.splits_phases) source_ = allocate(phases(outer_rank_));
}

// The positions within a stride that some tap reads.
int64_t PlanarInput::phases(int axis) const {
  return std::min(geometry_.strides[axis], geometry_.span(axis));
}

// `line` is a position in the padded input under a block.
Size PlanarInput::place_of(const std::vector<Size>& line) const {
  Size place;
  for (int axis = 0; axis < outer_rank_; ++axis) {
    const int64_t stride = geometry_.strides[axis];
    place += builder_.let(floor_mod(line[axis], stride)) * strides_[axis] +
             builder_.let(floor_div(line[axis], stride)) * strides_[outer_rank_ + axis];
  }
  return place;
}

Size PlanarInput::place_of_line(const Size& line) {
  Shape extents = middle_;
  extents.insert(extents.begin(), 0);
  const std::vector<Size> position = digits_of(builder_, line, extents);
  Size place;
  for (int axis = 0; axis < outer_rank_; ++axis)
    place += position[axis] * strides_[outer_rank_ + axis];
  return builder_.let(place);
}

Size PlanarInput::places(const PlanarBlock& block) {
  const Size last_line = builder_.let(max(block.rows.count * product(middle_) - 1, 0));
  return builder_.let(place_of_line(last_line) + block.pixels.count);
}

Size PlanarInput::place_of_window_line(const Size& number) {
  return place_of(tap_offsets(builder_, geometry_, number * geometry_.window.back()));
}

Size PlanarInput::distance_down(const Size& window_line) {
  return schedule_.pools_down_first ? Size(0) : place_of_window_line(window_line) * step();
}

Size PlanarInput::distance_across(const Size& tap) const {
  Size offset = tap * geometry_.dilations.back();
  if (!schedule_.splits_phases) return offset;
  return floor_mod(offset, stride_) * plane_places_ + floor_div(offset, stride_);
}

void PlanarInput::prepare(const PlanarBlock& block) {
  const Shape none(geometry_.rank(), 0);
  if (geometry_.before != none || geometry_.after != none) {
    fill(region_.start, round_up(block.groups.count * inputs_ * region_.pitch, schedule_.lanes),
         cast(window_border(builder_, stage_), stage_.dtype), schedule_.lanes);
  }
  copy_lines(block, block.image, {});
  if (schedule_.pools_down_first) pool_down(block);
  if (schedule_.splits_phases) split_phases(block);
}

// Copies the lines whose position in the region starts with `position`. `line` numbers that start
// among the input's.
void PlanarInput::copy_lines(const PlanarBlock& block, const Size& line,
                             std::vector<Size> position) {
  const Shape region = cpu::region_under(input_, block.rows.count, block.pixels.count);
  // Where the region starts along an axis of the input, and its part that isn't padding.
  const auto inside = [&](int axis, const Size& first_result) {
    const Size origin = first_result * geometry_.strides[axis] - geometry_.before[axis];
    const Size first = builder_.let(max(origin, 0));
    const Size end = min(origin + region[axis], input_.input_shape[axis + 1]);
    return std::pair(origin, Range{first, builder_.let(max(end - first, 0))});
  };
  const int axis = static_cast<int>(position.size());
  const auto [origin, own] = inside(axis, axis == 0 ? block.rows.first : Size(0));
  const Size first_line = line * input_.input_shape[axis + 1];
  position.emplace_back();
  const auto if_read = [&](const Size& index, const Builder::Block& copy) {
    position.back() = builder_.let(index - origin);
    const int64_t stride = geometry_.strides[axis];
    builder_.when(phases(axis) == stride
                      ? Condition{true, {}}
                      : builder_.less(floor_mod(position.back(), stride), phases(axis)),
                  copy);
  };
  if (axis + 1 < outer_rank_) {
    return builder_.loop(own.first, own.end(), [&](const Size& index) {
      if_read(index, [&] { copy_lines(block, builder_.let(first_line + index), position); });
    });
  }
  const auto [left, pixels] = inside(outer_rank_, block.pixels.first);
  const Range channels{block.groups.first * inputs_, block.groups.count * inputs_};
  const auto copy_line = [&](Point& point, const Size& number) {
    if_read(number - first_line, [&] {
      pack_block(point, channels, pixels,
                 region_.start + (place_of(position) * stride_ + pixels.first - left),
                 region_.pitch, schedule_.lanes);
    });
  };
  frame_.point(input_.source)
      .sweep(batch_coordinate, first_line + own.first, first_line + own.end(), 1, copy_line);
}

void PlanarInput::pool_down(const PlanarBlock& block) {
  const Lanes lanes{schedule_.lanes};
  const Size length = (places(block) - 1) * stride_ + geometry_.span(outer_rank_);
  builder_.loop(0, block.groups.count, [&](const Size& channel) {
    const Pointer from = settle(region_.start + channel * region_.pitch);
    const Pointer to = settle(start(channel));
    builder_.loop(0, length, lanes.width, [&](const Size& element) {
      const Variable total = builder_.variable(load(from + element, lanes));
      const auto take = [&](const Size& number) {
        const Val below = load(from + (place_of_window_line(number) * stride_ + element), lanes);
        total.set(combine(stage_.reduction, total.get(), below));
      };
      if (window_lines_ <= schedule_.unrolled_taps) {
        for (int64_t number = 1; number < window_lines_; ++number) take(number);
      } else {
        builder_.loop(1, window_lines_, take);
      }
      store(total.get(), to + element, lanes);
    });
  });
}

void PlanarInput::split_phases(const PlanarBlock& block) {
  const Lanes lanes{schedule_.lanes};
  builder_.loop(0, block.groups.count * inputs_, [&](const Size& channel) {
    const Pointer from = settle(region_.start + channel * region_.pitch);
    const Pointer to = settle(start(channel));
    builder_.loop(0, phases(outer_rank_), [&](const Size& phase) {
      builder_.loop(0, plane_places_, lanes.width, [&](const Size& place) {
        store(load(from + (place * stride_ + phase), lanes, stride_),
              to + (phase * plane_places_ + place), lanes);
      });
    });
  });
}

}  // namespace gw::codegen
