// The sizes that a state has before its first run.
#pragma once

#include <set>

#include "passes/state/pairs.h"

namespace gw::passes {

class FirstSizes {
 public:
  FirstSizes(const Graph& graph, const AxisNames& names, std::span<const Pair> pairs);

  // Sets `first`, and the axis if it has none yet and finds one. A size that nothing settles stays
  // the input's own symbol. Throws Error if the output can't have the input's fixed sizes.
  void find(const Pair& pair, State& state) const;

 private:
  const std::string* name_of(Value input, int axis) const;
  std::optional<Size> settled(Value past, int axis, const std::vector<Value>& results) const;

  const Graph& graph_;
  const AxisNames& names_;
  std::set<std::string> fed_;  // The symbols of the inputs that aren't states.
  std::map<std::string, Size> fed_by_name_;
};

}  // namespace gw::passes
