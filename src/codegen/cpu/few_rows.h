// A product of one or two rows, which reads each weight once and so runs at the memory's speed.
#pragma once

#include <span>

#include "codegen/cpu/weights.h"

namespace gw::codegen {

// Multiplies the rows by a whole micropanel, decoding it in registers, into rows of `sums`.
void multiply_few_rows(const Tile& tile, const cpu::Streaming& streaming, const Weights& weights,
                       const Size& micropanel, int64_t depth, std::span<const Pointer> rows,
                       const Pointer& sums, const Size& sums_pitch);

}  // namespace gw::codegen
