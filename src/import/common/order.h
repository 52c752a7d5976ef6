// Orders nodes, which a file may hold in any order. Nodes are numbered from 0.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace gw {

// Throws Error if a model has, or expands to, too many.
void check_node_count(int64_t nodes);

// For each node, the nodes that it needs.
using Needs = std::vector<std::vector<size_t>>;

// The roots and all that they need, each after those that it needs, and otherwise in the roots'
// order. Throws Error for a cycle, naming a node on it with `describe`.
std::vector<size_t> dependency_order(const Needs& needs, const std::vector<size_t>& roots,
                                     const std::function<std::string(size_t)>& describe);

}  // namespace gw
