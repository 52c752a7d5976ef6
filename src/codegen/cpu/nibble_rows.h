// A product of a few rows with 4-bit weights. The rows become bytes, in blocks no longer than the
// weights' own, and each weight is read once and multiplied as the whole number that it is.
#pragma once

#include "codegen/cpu/scaled_rows.h"
#include "codegen/cpu/weights.h"

namespace gw::codegen {

class NibbleRows {
 public:
  NibbleRows(Frame& frame, const cpu::NibbleStreaming& streaming, const BlockRows& block_rows);
  NibbleRows(const NibbleRows&) = delete;
  NibbleRows& operator=(const NibbleRows&) = delete;

  // How many rows of sums `multiply` may write.
  static int most_sums(const cpu::NibbleStreaming& streaming) {
    return cpu::NibbleStreaming::most_rows + streaming.tile_rows;
  }
  const cpu::NibbleStreaming& streaming() const { return streaming_; }

  void encode(const Point& matrix, const Range& rows) const;
  // Those rows times one micropanel, which is `vectors` wide.
  void multiply(const Size& rows, const Weights& weights, const Size& micropanel, int vectors,
                const Pointer& sums, const Size& sums_pitch) const;

 private:
  // One block of the depth, for one micropanel.
  struct Place {
    const Weights& weights;
    Size micropanel;
    int vectors;
    Size first_row;  // Of the weights.
  };

  void add_block(const Place& place, std::span<const Pointer> rows, const Pointer& sums,
                 const Size& sums_pitch) const;
  std::vector<Variable> whole_sums(const Place& place, std::span<const Pointer> rows) const;
  void add_outliers(const Place& place, const Pointer& row, const Pointer& sums) const;

  Frame& frame_;
  Builder& builder_;
  const cpu::NibbleStreaming& streaming_;
  const cpu::Scaling& scaling_;
  Tile tile_;
  RowTiles row_tiles_;
  ScaledRows scaled_;
  Size pitch_;
  Pointer floats_;
  Pointer codes_;
};

}  // namespace gw::codegen
