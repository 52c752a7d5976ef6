// Lets a graph be compiled again with other schedules, without repeating the work that they don't
// change.
#pragma once

#include <map>
#include <optional>

#include "codegen/object_cache.h"
#include "compiler/planner.h"

namespace gw {

// It serves one graph, with options that differ only in `pick_schedule` and `progress`.
struct CompileMemo {
  std::optional<Graph> optimised;
  std::map<const Graph*, FusedGraph> fused;  // That graph and its bodies.
  ObjectCache objects;
  Library library;  // Of the latest compile, whose package has taken the weights.
};

// The optimised graph stays in the memo, so the result's own is empty.
Compilation compile(const Graph& graph, const CompileOptions& options, CompileMemo& memo);

}  // namespace gw
