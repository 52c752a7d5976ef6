// Turns the inputs that a model's outputs are fed back to into state.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/state.h"
#include "graph/graph.h"

namespace gw {

struct StateOptions {
  std::vector<std::pair<std::string, std::string>> pairs;  // An input's name and an output's.
  bool pairs_usual_names = false;
  std::optional<DType> type;  // F16 or I8, in which to store what grows.

  bool is_given() const { return !pairs.empty() || pairs_usual_names; }
};

struct StatefulGraph {
  Graph graph;  // With its ports in the order that State describes.
  std::vector<State> states;
};

// Throws Error for a pair that is unknown, or whose types or sizes don't match.
StatefulGraph with_state(const Graph& graph, const StateOptions& options);

}  // namespace gw
