// Gives each stored value its memory: an input, an output, a slot of a concat, or a temporary.
#pragma once

#include <map>
#include <vector>

#include "fusion/formula_builder.h"
#include "fusion/materialise.h"

namespace gw {

struct Placements {
  std::vector<Storage> storages;
  Locations locations;
  // For each value by id, where a kernel has to write it.
  std::vector<std::vector<Placement>> destinations;
  // A storage that holds just the value, for each operand of a call and each opaque result.
  std::map<Value, int> dense;
  // For each If or Loop, the storages of all of its results, used or not.
  std::map<Value, std::vector<int>> parts;
};

Placements place_values(const Graph& graph, const std::vector<Materialisation>& materialised);

}  // namespace gw
