// The inputs on which a model is tuned.
#pragma once

#include "tools/model/model.h"

namespace gw {

// Those that the options give, and made-up ones for the rest. Sizes that nothing sets get typical
// values with which the program runs, or else it is an Error.
NamedTensors sample_inputs(const Program& program, const ModelOptions& options);

}  // namespace gw
