// Runs the bodies of an If or a Loop.
#pragma once

#include <vector>

#include "base/progress.h"
#include "graph/graph.h"
#include "reference/ops.h"

namespace gw::reference {

// Runs a graph inside another, with floats left unrounded. Defined with the interpreter.
std::vector<Tensor> run_body(const Graph& body, Operands arguments, Bindings bindings,
                             const Progress& progress);

// The results of `op`. Adds the symbols that it defines to `bindings`.
std::vector<Tensor> run_control(const Op& op, Operands operands, Bindings& bindings,
                                const Progress& progress);

}  // namespace gw::reference
