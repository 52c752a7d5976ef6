// How far results may stray where products round their operands.
#pragma once

#include "passes/compute.h"

namespace gw {

// An optimised graph whose products round their operands by ordinary ops, so that the reference
// shows what that does to this model. A row of the left operand, or a column of the right one, is
// first brought to a largest magnitude of 1.
Graph with_rounded_operands(const Graph& graph, Compute compute);

// The tolerance for an output on which that graph has so large an error.
double tolerance_for(Compute compute, double simulated_error);
// The drift past which an output fails, whatever that graph does.
double most_drift_for(Compute compute);

}  // namespace gw
