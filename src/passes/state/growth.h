// Finds out whether an output is its state with a few rows more, or with a few rows changed.
#pragma once

#include <set>

#include "passes/state/pairs.h"

namespace gw::passes {

struct Growth {
  enum class How : uint8_t {
    Joined,     // The output starts with the input, along the axis.
    Scattered,  // It is a scatter into the input, which may first be padded along the axis.
    Branched,   // It is a result of an If.
    Replaced,   // In a branch, it has nothing to do with the input.
  };
  How how;
  std::optional<int> axis;  // Nothing if the sizes stay as they are.
  Size room;                // The most that the output has along the axis.
  std::vector<Growth> branches;
};

// Nothing if the output can't be made in place. The room uses only the `known` symbols.
std::optional<Growth> find_growth(const Graph& graph, const Pair& pair,
                                  const std::set<std::string>& known);

// Whether `size` uses no other symbols than these.
bool follows_from(const Size& size, const std::set<std::string>& known);

// The pair within the branches of the If that gives its output. Nothing unless the input goes to
// that If alone, and the output has no other use.
std::optional<Pair> pair_in_branches(const Graph& graph, const Pair& pair);
// Whether the graph reads the input at all.
bool reads(const Graph& graph, size_t input);

// What an output has after the state's own rows.
Value appended_rows(Value present, int axis, const Size& past);

}  // namespace gw::passes
