// Finds the node that applies an op to given operands, for merging equal nodes.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace gw::passes {

class NodeTable {
 public:
  void insert(Value value);
  // Constants are equal when their bits are.
  std::optional<Value> find(const Op& op, const std::vector<Value>& operands) const;

 private:
  std::unordered_multimap<size_t, Value> by_hash_;
};

}  // namespace gw::passes
