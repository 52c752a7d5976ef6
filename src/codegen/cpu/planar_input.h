// The copy of the padded input that a planar stage slides over.
#pragma once

#include "codegen/cpu/frame.h"
#include "schedule/cpu/stage_schedules.h"

namespace gw::codegen {

// The results of one image that a thread works on at once.
struct PlanarBlock {
  Size image;
  Range groups;
  Range rows;
  Range pixels;
};

// Each channel's lines are sorted by their place within a stride. Every window then has a number,
// its *place*, and each tap lies at one distance from the place of any window.
class PlanarInput {
 public:
  PlanarInput(Frame& frame, const WindowStage& stage, const cpu::PlanarSchedule& schedule);

  void prepare(const PlanarBlock& block);

  // Of the first window of one of a block's lines. Those beside it follow one by one.
  Size place_of_line(const Size& line);
  // How many places a block's windows span, with the unused ones between its lines.
  Size places(const PlanarBlock& block);
  Size most_places() const { return schedule_.block_rows * strides_[outer_rank_]; }

  // The lines of a window that are left for a tile to combine.
  int64_t window_lines() const { return schedule_.pools_down_first ? 1 : window_lines_; }
  // How many elements apart a tile finds neighbouring places.
  int64_t step() const { return schedule_.splits_phases ? 1 : stride_; }
  // Of place 0, in one of the block's channels.
  Pointer start(const Size& channel) const { return source_.start + channel * source_.pitch; }
  // In elements.
  const Size& pitch() const { return source_.pitch; }
  Size distance_down(const Size& window_line);
  Size distance_to_row(int64_t row) const { return place_of({row}) * step(); }  // Of a 2-D input.
  Size distance_across(const Size& tap) const;

 private:
  struct Planes {
    Pointer start;
    Size pitch;
  };

  int64_t phases(int axis) const;
  Size place_of(const std::vector<Size>& line) const;
  Size place_of_window_line(const Size& number);
  void copy_lines(const PlanarBlock& block, const Size& line, std::vector<Size> position);
  void pool_down(const PlanarBlock& block);
  void split_phases(const PlanarBlock& block);

  Frame& frame_;
  Builder& builder_;
  const WindowStage& stage_;
  const cpu::PlanarSchedule& schedule_;
  const SlidingInput& input_;
  const Geometry& geometry_;
  int64_t inputs_;  // Of a group.
  int64_t stride_;  // Along a line.
  int64_t window_lines_;
  int outer_rank_;  // The axes before a line's.
  Shape middle_;    // The output's axes between its rows and its pixels.
  Shape strides_;   // In places: [phases..., lines within a phase..., along the line].
  Size plane_places_;
  Planes region_;
  Planes source_;  // What tiles read: the region, or what a first pass has made of it.
};

}  // namespace gw::codegen
