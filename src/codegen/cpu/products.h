// The cache-blocked loop nest that matmuls and convolutions share: a block of rows of the left
// operand times some panels of the right ones, and the epilogue.
#pragma once

#include "codegen/cpu/weights.h"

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
};

class ProductsEmitter {
 public:
  // Blocks have `block_rows` rows, but for the last of each `run_rows`. `shared_blocks`
  // counts them, if the panels may be narrowed to suit. A weight is stored once for each width.
  ProductsEmitter(Frame& frame, const Products& products, Depth depth, Dot dot, int64_t groups,
                  const Size& block_rows, const Size& run_rows,
                  const std::optional<Size>& shared_blocks = {});

  // Of one group. Each is one task for each block of rows.
  Size panels() const { return group_panels_; }
  void emit(const RowBlock& block, const Size& first_panel, const Size& end_panel);

 private:
  // Neighbouring panels of one group, which are multiplied together while they stay in cache.
  struct Band {
    Size group;
    Range panels;
    Range columns;
  };
  // One block of the inner dimension.
  struct Layer {
    Size number;
    DepthBlock depth;
    Size start;  // Within each segment.
    Range rows;  // Of the right operand.
  };

  void choose_layers();
  Layer layer(const Size& number);
  void emit_band(const RowBlock& block, const Band& band);
  void emit_few_rows(const RowBlock& block, const Band& band);
  Size first_strip(const Band& band) const;
  Pointer place_of_sums(const Pointer& sums, const Size& strip);
  // Otherwise narrow weights are decoded in a pass of their own, which can start in mid-octet.
  bool first_tile_decodes() const;
  // Where the band's first strip starts in this layer, and how far apart the strips are.
  std::pair<Pointer, Size> prepare_strips(const RowBlock& block, const Band& band,
                                          const Layer& layer);
  void pack_right_operands(const RowBlock& block, const Band& band, const Layer& layer);
  void emit_layer(const RowBlock& block, const Band& band, const Layer& layer);
  void emit_epilogue(const RowBlock& block, const Band& band, const Range& tile,
                     const Pointer& sums);

  Frame& frame_;
  Builder& builder_;
  const Products& products_;
  Depth depth_;
  int64_t groups_;
  int64_t matrices_;
  Size group_width_;
  Tiling tiling_;
  RowTiles row_tiles_;
  Size group_panels_;

  int64_t layer_segments_ = 1;
  Size layer_length_;
  Size parts_;  // Layers for each segment.
  Size layers_;
  int64_t band_panels_ = 1;

  std::optional<Weights> weights_;
  Pointer packed_;  // In place of plain weights: [panel][matrix][layer's depth][panel width].
  Pointer sums_;    // [row][matrix][column of the band]
  Size sums_pitch_;
};

}  // namespace gw::codegen
