// Passes that move values and work across the edge of a loop's or a branch's body.
#pragma once

#include <optional>
#include <span>

#include "passes/rewrite.h"

namespace gw::passes {

// Has loops carry only what they must, and puts the constants that a body is given inside it.
// Nothing if that changes nothing. The result may hold unused and repeated nodes.
std::optional<Graph> lighten_loops(const Graph& graph);

// Does that again for a simplified graph, and moves the work that needn't be repeated before its
// loop. What changes is simplified by `rules`.
Graph hoist_from_loops(Graph graph, std::span<const Rule> rules, const Progress& progress);

}  // namespace gw::passes
