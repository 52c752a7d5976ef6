// A launch's results, where an observer of the run finds them in the plan's buffers.
#pragma once

#include "compiler/compiler.h"
#include "runtime/context.h"

namespace gw {

Tensor read_result(const LaunchResult& result, const LaunchEvent& event, const Bindings& bindings);
// On a CPU, later launches read the new elements. A GPU's observer sees only a copy.
void overwrite_result(const LaunchResult& result, const LaunchEvent& event,
                      const Bindings& bindings, const Tensor& elements);

}  // namespace gw
