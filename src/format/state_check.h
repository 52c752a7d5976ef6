// Checks that the states in a plan from a file have the ports that a stream relies on.
#pragma once

#include "format/plan.h"

namespace gw {

// Throws Error if they don't.
void check_states(const Plan& plan);

}  // namespace gw
