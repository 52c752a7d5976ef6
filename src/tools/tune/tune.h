// Compiles a model with the schedules that prove fastest on this machine.
#pragma once

#include "tools/model/model.h"

namespace gw {

// `options.tune` must be set. It is an Error if this machine can't run the architecture.
Compilation compile_tuned(const Graph& graph, const ModelOptions& options);

}  // namespace gw
