// Checks that the operands, bodies and results of an If or a Loop fit each other.
#pragma once

#include <span>

#include "graph/op.h"

namespace gw {

// These throw Error for element types and ranks that differ. Sizes are checked at run time.
void check_control(const If& branch, std::span<const Type> operands);
void check_control(const Loop& loop, std::span<const Type> operands);

}  // namespace gw
