// Grows a group around each anchor, and chooses which of its members it stores.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fusion/group.h"
#include "fusion/kernel.h"
#include "fusion/options.h"
#include "fusion/uses.h"

namespace gw {

inline constexpr int no_group = -1;

struct Grouping {
  // A group depends only on groups with earlier times, so fusion can't make a cycle.
  std::vector<Group> groups;
  // The rest are by value id. The group that stores the value:
  std::vector<int> stored_by;
  // The last time that the value depends on, or no_group.
  std::vector<int> ready_time;
  // The time of the call that defines each size that the inputs don't give.
  std::map<std::string, int> time_of_size;
};

// The time after which all of the sizes are known, or no_group.
int time_of_sizes(const Shape& sizes, const std::map<std::string, int>& time_of_size);

Grouping group_anchors(const Graph& graph, const Uses& uses, const FusionOptions& options,
                       std::vector<Refusal>& refusals);
// Sets `stored_by`, and takes out of each group the members that it needn't compute.
Grouping with_results(Grouping grouping, const Uses& uses, const std::set<Value>& forced,
                      const FusionOptions& options);

}  // namespace gw
