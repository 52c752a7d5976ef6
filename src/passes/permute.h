// Reorders a list that has an entry for each axis.
#pragma once

#include <vector>

#include "graph/op.h"

namespace gw::passes {

// As a Transpose by `perm` reorders sizes.
template <typename Entry>
std::vector<Entry> permuted(const std::vector<Entry>& entries, const Axes& perm) {
  std::vector<Entry> result;
  result.reserve(perm.size());
  for (const int axis : perm) result.push_back(entries[axis]);
  return result;
}

}  // namespace gw::passes
