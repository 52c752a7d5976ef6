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

// A block of rows, cut into tiles whose heights differ by at most one: a very low tile is slow.
class RowTiles {
 public:
  RowTiles(const Tile& tile, const BlockRows& block_rows);

  Size count(const Size& rows) const { return ceil_div(rows, tallest_); }
  // The range counts from the block's first row.
  void for_each(Builder& builder, const Size& rows,
                const std::function<void(const Size& tile, const Range& rows)>& body) const;
  // Emits `body` for each height that a tile can have, and runs the one for `height`.
  void with_height(Builder& builder, const Size& height,
                   const std::function<void(int)>& body) const;
  // The same for a block's first tile, which has fewer heights.
  void with_first_height(Builder& builder, const Size& height,
                         const std::function<void(int)>& body) const;

 private:
  int tallest_;
  std::set<int> heights_;
  std::set<int> first_heights_;
};

// The part of the inner dimension that one tile sums: segments that are each contiguous in the left
// operand, as the rows of a convolution's window are.
struct TileDepth {
  Range segments;
  Size length;  // A multiple of the unit.
  std::function<Size(const Size& segment)> segment_offset = [](const Size&) { return Size(0); };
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
};

void multiply_tile(const Target& target, const Tile& tile, const TileProduct& product);

}  // namespace gw::codegen
