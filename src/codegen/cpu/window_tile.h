// The register tile of pooling, and of convolutions whose groups fit a vector: a few neighbouring
// pixels of a line, which share their loads, with lanes along the channels.
#pragma once

#include "codegen/cpu/frame.h"
#include "codegen/cpu/packing.h"

namespace gw::codegen {

// The input's lines under one line of the output.
struct WindowLines {
  Pointer input;
  Pointer starts;  // For each line, its offset from `input`, or -1 if it lies in the padding.
};

// A weighted window's weights, as [panel][tap][input of the group][channel of the panel].
Pointer window_weights(Frame& frame, const WindowStage& stage, int64_t panel);
// What a window's padding reads as.
Val window_border(Builder& builder, const WindowStage& stage);

class WindowTile {
 public:
  WindowTile(Frame& frame, const WindowStage& stage, const cpu::WindowSchedule& schedule);

  // Leaves the results in rows of `sums` that are `pitch` apart. The pixel is a tile's first, and
  // the channels start at a whole vector of groups.
  void reduce(const WindowLines& lines, const Size& first_pixel, const Range& channels,
              const Pointer& sums, const Size& pitch);

 private:
  struct Tile {
    const WindowLines& lines;
    Size first;
    int64_t count;
    bool is_interior;  // Whether none of its columns is in the padding.
  };
  // The groups in one vector.
  struct Slice {
    Size first_group;
    Size groups;
  };

  // How many of a window's operands each result takes in.
  int64_t depth() const { return element_count(geometry_.window) * inputs_; }
  std::optional<std::vector<int64_t>> edge_tiles() const;
  Condition is_interior(const Size& first_pixel);
  std::vector<Variable> reduce_slice(const Tile& tile, const Slice& slice);
  Val weight(const Slice& slice, const Size& row) const;
  Val column(const Tile& tile, const Pointer& line, const Size& position, const Slice& slice);
  Val spread(const Val& column, int64_t input) const;
  void take_line(const Tile& tile, const Slice& slice, const Pointer& line, const Size& first_tap,
                 const Size& across, std::span<const Variable> sums);
  void take_padding(const Slice& slice, const Size& first_tap, std::span<const Variable> sums);

  Builder& builder_;
  const WindowStage& stage_;
  const Geometry& geometry_;
  // The channels of one group.
  int64_t inputs_;
  int64_t outputs_;
  int64_t unrolled_taps_;
  int64_t pixels_;
  int width_;
  int vector_groups_;
  int64_t most_edge_tiles_;
  Val border_;
  Pointer padding_;                 // A vector of borders.
  std::optional<Pointer> weights_;  // [vector][tap][input of the group][channel of the vector]
};

}  // namespace gw::codegen
