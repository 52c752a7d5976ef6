// In a quantised model, a number near a tie may round either way, and one such flip spreads. So the
// reference breaks near ties as compiled code does, and everything else can be held to the
// tolerance.
#pragma once

#include "reference/interpreter.h"
#include "tools/model/model.h"

namespace gw {

// Options for interpreting `graph` on these inputs. They compile it if it quantises anything.
InterpretOptions following_roundings(const Graph& graph, const NamedTensors& inputs,
                                     const ModelOptions& options);

}  // namespace gw
