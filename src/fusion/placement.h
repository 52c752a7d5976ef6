// Gives each stored value its memory: an input, an output, a slot of a concat, or a temporary.
#pragma once

#include <vector>

#include "fusion/formula_builder.h"
#include "fusion/materialise.h"

namespace gw {

struct Placements {
  std::vector<Storage> storages;
  Homes homes;
  // For each value by id, where a kernel has to write it.
  std::vector<std::vector<Placement>> destinations;
};

Placements place_values(const Graph& graph, const std::vector<Fate>& fates);

}  // namespace gw
