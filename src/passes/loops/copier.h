// Copies values, with all that they follow from, into another graph.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "graph/graph.h"

namespace gw::passes {

// Each key stands for its value, which is of the same graph and has the same type.
using Substitutes = std::map<Value, Value>;

// The values and all that they follow from.
std::set<Value> with_ancestors(std::vector<Value> values, const Substitutes& substitutes = {});

// One copier takes its values from one graph, and copies each of them once.
class Copier {
 public:
  explicit Copier(Graph& to, Substitutes substitutes = {})
      : to_(to), substitutes_(std::move(substitutes)) {}

  // Says what an input is in the other graph.
  void set(Value original, Value copy) { copies_[original] = copy; }
  Value operator()(Value value);

 private:
  Graph& to_;
  Substitutes substitutes_;
  std::map<Value, Value> copies_;
};

}  // namespace gw::passes
