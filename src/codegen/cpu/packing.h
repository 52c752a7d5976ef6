// Puts operands into the layouts that register tiles read: constants when compiling, and anything
// else, through its prologue, at run time.
#pragma once

#include <optional>
#include <span>

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// Matrix formulas are over (batch, row, column).
inline constexpr int batch_coordinate = 0;
inline constexpr int row_coordinate = 1;
inline constexpr int column_coordinate = 2;

struct Range {
  Size first;
  Size count;
  Size end() const { return first + count; }
};

// Evaluates a block of a matrix into rows that are `pitch` elements apart.
void pack_block(const Point& matrix, const Range& rows, const Range& columns, const Pointer& to,
                const Size& pitch, int width);

// If the matrices are views of constants, the same in each batch, makes them one weight laid out as
// [group][panel][matrix][row][panel_width], where each group has an equal share of the columns.
std::optional<Pointer> pack_constants(Frame& frame, std::span<const Formula> matrices,
                                      int64_t groups, int64_t panel_width);

// The load that a formula consists of, if its last coordinate can be read where it lies.
const Load* contiguous_load(const Formula& formula);

}  // namespace gw::codegen
