// The cache-blocked loop nest that matmuls and convolutions share: a block of rows of the left
// operand times some panels of the right ones, and the epilogue.
#pragma once

#include "codegen/cpu/nibble_rows.h"

namespace gw::codegen {

// The inner dimension as the left operand lies in memory.
struct Depth {
  int64_t segments = 1;
  Size length;
  std::function<Size(const Size& segment)> segment_offset = [](const Size&) { return Size(0); };
};

// A block of the left operand that is ready to be read.
struct RowBlock {
  Size batch;
  Size group;
  Range rows;
  std::function<Pointer(const Size& row_in_block)> row_start;
  // If set, whether a segment of the depth adds anything to a tile.
  std::function<Condition(const Range& rows_in_block, const Size& segment)> is_needed;
  // Where the rows are codes: their outliers, and where the few that are streamed lie as floats.
  std::optional<Pointer> outliers;
  std::function<Pointer(const Size& row_in_block)> floats;
  const NibbleRows* nibbles = nullptr;  // If set, it has the rows, and multiplies them.
};

class ProductsEmitter {
 public:
  // The blocks are cut from `total_rows`, which alone decide whether the weights are streamed.
  ProductsEmitter(Frame& frame, const Products& products, const cpu::ProductSchedule& schedule,
                  Depth depth, int64_t groups, const BlockRows& block_rows, const Size& total_rows);

  // Of one group. Each is one task for each block of rows.
  const Size& panels() const { return panels_; }
  void emit(const RowBlock& block, const Size& first_panel, const Size& end_panel);

 private:
  // Neighbouring panels of one group of filters, which are multiplied together while they stay in
  // cache.
  struct PanelGroup {
    Size packed_group;  // As the weights' layout counts them.
    Range range;
    Range columns;
  };
  // One block of the inner dimension.
  struct DepthBlock {
    Size number;
    TileDepth tile_depth;
    Size start;  // Within each segment.
    Range rows;  // Of the right operand.
  };

  DepthBlock depth_block(const Size& number);
  void with_stacked_matrix(const Size& batch, const std::function<void(const Size&)>& body);
  void emit_group(const RowBlock& block, const PanelGroup& panels);
  void add_lines(const RowBlock& block, const PanelGroup& panels);
  void emit_few_rows(const RowBlock& block, const PanelGroup& panels);
  void emit_few_columns(const RowBlock& block, const PanelGroup& panels);
  void emit_nibbles(const RowBlock& block, const PanelGroup& panels);
  Size first_micropanel(const PanelGroup& panels) const;
  Pointer place_of_sums(const Pointer& sums, const Size& micropanel);
  // Otherwise narrow weights are decoded in a pass of their own, which can start in mid-octet.
  bool first_tile_decodes() const;
  // Where the group's first micropanel starts in this block of the depth, and how far apart the
  // micropanels are.
  std::pair<Pointer, Size> prepare_micropanels(const RowBlock& block, const PanelGroup& panels,
                                               const DepthBlock& part);
  void pack_right_operands(const RowBlock& block, const PanelGroup& panels, const DepthBlock& part);
  void emit_depth_block(const RowBlock& block, const PanelGroup& panels, const DepthBlock& part);
  void emit_epilogue(const RowBlock& block, const PanelGroup& panels, const Range& tile,
                     const Pointer& sums);

  Frame& frame_;
  Builder& builder_;
  const Products& products_;
  const cpu::ProductSchedule& schedule_;
  const Tile& tile_;
  Size total_rows_;
  Depth depth_;
  int64_t matrices_;
  int64_t groups_;
  Size group_width_;
  RowTiles row_tiles_;
  Size panels_;

  // After each segment of the right operand, as the file has it, so many rows hold scales.
  int scale_rows_;
  Size segment_blocks_;  // Blocks of the depth for each segment.
  Size depth_blocks_;
  std::optional<Pointer> segment_offsets_;

  std::optional<Weights> weights_;
  Pointer packed_;  // In place of plain weights: [panel][matrix][block's depth][panel width].
  Pointer sums_;    // [row][matrix][column of the group]
  Size sums_pitch_;
};

}  // namespace gw::codegen
