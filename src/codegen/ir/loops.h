// Loop shapes that every anchor uses.
#pragma once

#include <functional>

#include "codegen/ir/memory.h"

namespace gw::codegen {

// Cuts [begin, end) at the multiples of `period`: run r covers r * period + [first, last).
void for_each_run(
    Builder& builder, const Size& begin, const Size& end, const Size& period,
    const std::function<void(const Size& run, const Size& first, const Size& last)>& body);

// Cuts [begin, end) into blocks of `size`, the last of which may be shorter.
void for_each_block(Builder& builder, const Size& begin, const Size& end, const Size& size,
                    const std::function<void(const Size& first, const Size& count)>& body);

// Covers [begin, end) with whole vectors and, if one may be needed, a partial one.
void for_each_vector(Builder& builder, const Size& begin, const Size& end, int width,
                     const std::function<void(const Size& position, const Lanes& lanes)>& body);

void fill(const Pointer& to, const Size& count, const Val& value, int width);

// The digits of a position in a row-major space, outermost first.
std::vector<Size> digits_of(Builder& builder, Size position, const Shape& extents);

}  // namespace gw::codegen
