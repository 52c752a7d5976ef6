// Who uses each value of a graph.
#pragma once

#include <algorithm>
#include <vector>

#include "graph/graph.h"

namespace gw {

class Uses {
 public:
  explicit Uses(const Graph& graph) : users_(users_of(graph)), is_output_(users_.size()) {
    for (const Output& output : graph.outputs()) is_output_[output.value.id()] = true;
  }

  const std::vector<Value>& users(Value value) const { return users_[value.id()]; }
  bool is_output(Value value) const { return is_output_[value.id()]; }

  // Whether `value` is an output, or has a user for which `inside` is false.
  template <typename Inside>
  bool escapes(Value value, const Inside& inside) const {
    return is_output(value) || !std::ranges::all_of(users(value), inside);
  }

 private:
  std::vector<std::vector<Value>> users_;
  std::vector<bool> is_output_;
};

}  // namespace gw
