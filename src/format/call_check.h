// Refuses a call whose routine would misread its operands.
#pragma once

#include "format/plan.h"

namespace gw {

// Checks the number, the element types and the ranks of its operands and results. Their sizes are
// known only when it runs. Throws Error.
void check_call(const Call& call);

}  // namespace gw
