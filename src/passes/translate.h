// Copies a graph node by node, for passes that change types or must see each node just once.
#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace gw::passes {

// Gives what `original` becomes in the new graph. `op` is its own, with any bodies translated.
using Translation =
    std::function<Value(Graph& graph, Value original, Op op, std::vector<Value> operands)>;

// Outputs are cast back to their types. Without `translate_body`, bodies stay as they are.
Graph translate(const Graph& source, const Translation& translation,
                const std::function<Graph(const Graph&)>& translate_body = nullptr);

}  // namespace gw::passes
