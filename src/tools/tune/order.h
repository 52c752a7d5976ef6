// The order in which a kernel's candidates are tried. The cost model's favourites are nearly alike,
// so the search walks from the best so far, one field at a time, and visits each algorithm early.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

namespace gw {

struct DescribedCandidate {
  std::string text;  // "name value, name value, ...", with "; " between stages.
  double cost;
};

// The candidates come cheapest first. Nothing once all have been tried.
std::optional<size_t> next_candidate(std::span<const DescribedCandidate> candidates, size_t best,
                                     const std::set<size_t>& tried);

}  // namespace gw
