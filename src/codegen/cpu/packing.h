// Puts operands, through their prologues, into the layouts that register tiles read.
#pragma once

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// Room for `count` elements, as an odd number of cache lines, which keeps rows out of each other's
// cache sets.
Size odd_pitch(const Target& target, DType dtype, const Size& count);

// Evaluates a block of a matrix into rows that are `pitch` elements apart.
void pack_block(const Point& matrix, const Range& rows, const Range& columns, const Pointer& to,
                const Size& pitch, int width);

// The same for bytes, with each `unit` rows side by side. Rows past the matrix's end are zeros.
void pack_words(const Point& matrix, const Range& rows, const Range& columns, int unit,
                const Pointer& to, const Size& pitch, int width);

// Evaluates one line of the input, through its prologue.
void copy_line(Frame& frame, const SlidingInput& input, const Size& line, const Pointer& to);

}  // namespace gw::codegen
