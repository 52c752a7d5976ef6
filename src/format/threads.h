// How many of a run's threads a launch is worth.
#pragma once

#include "format/plan.h"

namespace gw {

// A low estimate of the time that one thread takes for a kernel, from its flops and its bytes.
double estimated_microseconds(const Launch& launch, const Bindings& bindings);

// At most `threads`, and so few that each has more work than it costs to bring it in. Two threads
// are always allowed, as a second one costs little.
int threads_for(const Launch& launch, const Bindings& bindings, int threads);

}  // namespace gw
