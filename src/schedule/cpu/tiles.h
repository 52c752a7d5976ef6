// Register tiles, and the instructions that they can use.
#pragma once

#include "schedule/cpu/candidates.h"

namespace gw::cpu {

// Each row needs a general register for its address, unless the rows are a constant distance apart.
inline constexpr int most_scattered_rows = 8;
inline constexpr int most_spaced_rows = 14;

// Those that suit all the products, whose depth is in `segments` equal parts, and whose operands
// may be rounded as far as to `rounds_to`.
std::vector<const Instruction*> instructions_for(std::span<const Products> parts, int64_t segments,
                                                 std::optional<DType> rounds_to,
                                                 const ScheduleContext& context);
// Those that suit operands which the kernel itself makes, in f32.
std::vector<const Instruction*> float_instructions(const ScheduleContext& context,
                                                   std::optional<DType> rounds_to = {});

// The tallest tile of each width, best first. Its cost is the cycles for one step along the depth
// of one row of a matrix with so many columns. With a `panel_width`, they are the ways to cut such
// a panel into strips.
std::vector<Costed<Tile>> tiles(const Instruction& instruction, DType dtype, const Size& columns,
                                int most_rows, const Target& target, int64_t panel_width = 0);

// The tile for a product of so many rows and so deep. An open number of rows needs several heights.
Tile for_sizes(Tile tile, const Size& rows, double depth);

}  // namespace gw::cpu
