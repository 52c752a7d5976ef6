// How a launch's work is grouped into tasks for the threads of a run.
#pragma once

#include "format/plan.h"

namespace gw {

// A launch's grid, for known sizes.
struct GridSizes {
  int64_t cells;
  int64_t least_blocks;
  int64_t most_blocks;
  int64_t panels;
  int64_t tasks_for_each_block;
  double task_cost;
  double prepare_cost;
};

struct Blocks {
  int64_t count;
  double time;  // Until the last thread ends, in the unit of the grid's costs.
};
// The number of blocks with which the threads finish soonest.
Blocks choose_blocks(const GridSizes& grid, int threads);

// What a kernel is called with.
struct LaunchArguments {
  std::vector<int64_t> sizes;
  int64_t tasks;
};
LaunchArguments arguments_for(const Launch& launch, const Bindings& bindings, int threads);

}  // namespace gw
