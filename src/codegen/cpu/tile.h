// The register tile of matrix products: a few rows times one panel of columns.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "codegen/cpu/blocks.h"
#include "codegen/cpu/packing.h"

namespace gw::codegen {

using cpu::Tile;

// A block of rows, cut into tiles. A very low tile is slow, so their heights differ by at most one.
// For an open number of rows that would take code for every height. Then all tiles but the last are
// whole, and the last runs the lowest of a few heights that holds it.
class RowTiles {
 public:
  RowTiles(const Tile& tile, const BlockRows& block_rows);

  Size count(const Size& rows) const { return ceil_div(rows, tallest_); }
  bool has_several_heights() const { return heights_.size() > 1; }
  // How many rows past the end of a block a tile may read and write.
  int spare_rows() const { return is_open_ ? tallest_ : 0; }
  // The range counts from the block's first row.
  void for_each(Builder& builder, const Size& rows,
                const std::function<void(const Size& tile, const Range& rows)>& body) const;
  // Emits `body` for each height that a tile can have, and runs the lowest that holds `height`.
  void with_height(Builder& builder, const Size& height,
                   const std::function<void(int)>& body) const;
  // The same for a block's first tile, which has fewer heights.
  void with_first_height(Builder& builder, const Size& height,
                         const std::function<void(int)>& body) const;

 private:
  int tallest_;
  bool is_open_;
  std::set<int> heights_;
  std::set<int> first_heights_;
};

// The part of the inner dimension that one tile sums: segments that are each contiguous in the left
// operand, as the rows of a convolution's window are.
struct TileDepth {
  Range segments;
  Size length;  // A multiple of the unit.
  std::function<Size(const Size& segment)> segment_offset = [](const Size&) { return Size(0); };
  std::optional<Pointer> offsets;  // The same as a table, which a shared tile of several needs.
  std::optional<int64_t> scales_after;  // How many codes a block has room for, if not `length`.
};

// While a tile computes, it fetches lines that are `step` elements apart, one for each unrolled
// round of the depth.
struct Lookahead {
  Pointer start;
  Size step;
};

// Gives a vector of one of a few neighbouring rows of a panel.
using PanelRows = std::function<Val(int row, int vector)>;

// A tile can fill its panel as it goes, so that the stores hide behind its arithmetic.
struct PanelSource {
  int rows_together;  // Divides each segment's length.
  std::function<PanelRows(const Size& first_row)> rows_from;
};

struct TileProduct {
  std::vector<Pointer> lhs;  // The start of each row.
  Pointer panel;             // [depth / unit][panel width][unit]
  TileDepth depth;
  Pointer sums;
  Size sums_pitch;
  Condition adds_to_sums;
  std::optional<Lookahead> lookahead;
  std::optional<PanelSource> source;
  std::function<Condition(const Size& segment)> is_needed;  // If set, other segments are skipped.
  std::optional<Pointer> outliers;  // For an instruction that has codes, the left operand's list.
};

void multiply_tile(Frame& frame, const Tile& tile, const TileProduct& product);

}  // namespace gw::codegen
