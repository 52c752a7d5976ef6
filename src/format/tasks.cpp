#include "format/tasks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checked.h"

namespace gw {
namespace {

// Each thread takes a run of tasks, and prepares every block that its run touches.
double time_with(const GridSizes& grid, int64_t blocks, int threads) {
  const auto cells = static_cast<double>(ceil_divide(grid.cells, blocks));
  const int64_t run = ceil_divide(checked_mul(grid.tasks_for_each_block, blocks), threads);
  const int64_t panels = std::max<int64_t>(grid.panels, 1);
  const double touched =
      1 + static_cast<double>(run - std::gcd(run, panels)) / static_cast<double>(panels);
  const double time =
      static_cast<double>(run) * (cells + grid.task_cost) + touched * cells * grid.prepare_cost;
  // Two threads that share a block split its groups of panels, and each other's cached rows.
  return run > panels && run % panels != 0 ? 1.02 * time : time;
}

}  // namespace

Blocks choose_blocks(const GridSizes& grid, int threads) {
  const int64_t least = grid.least_blocks;
  if (grid.least_blocks < 1 || grid.most_blocks < grid.least_blocks ||
      grid.most_blocks > std::max<int64_t>(grid.cells, 1))
    fail("a grid of {} cells can't have {} to {} blocks", grid.cells, grid.least_blocks,
         grid.most_blocks);
  if (grid.cells <= 0 || grid.tasks_for_each_block <= 0) return {least, 0};
  Blocks best{least, time_with(grid, least, threads)};
  // Among so many counts is one that the threads share evenly. A finer cut must gain clearly.
  const int64_t more = std::min<int64_t>(grid.most_blocks - least, threads - 1);
  for (int64_t extra = 1; extra <= more; ++extra) {
    const int64_t blocks = least + extra;
    const double time = time_with(grid, blocks, threads);
    if (time < 0.995 * best.time) best = {blocks, time};
  }
  return best;
}

LaunchArguments arguments_for(const Launch& launch, const Bindings& bindings, int threads) {
  LaunchArguments arguments{evaluate(launch.sizes, bindings), evaluate(launch.tasks, bindings)};
  if (const std::optional<Grid>& grid = launch.grid) {
    const GridSizes sizes{evaluate(grid->cells, bindings),
                          evaluate(grid->least_blocks, bindings),
                          evaluate(grid->most_blocks, bindings),
                          evaluate(grid->panels, bindings),
                          arguments.tasks,
                          grid->task_cost,
                          grid->prepare_cost};
    arguments.sizes.push_back(choose_blocks(sizes, threads).count);
    arguments.tasks = sizes.cells > 0 ? checked_mul(arguments.tasks, arguments.sizes.back()) : 0;
  }
  return arguments;
}

}  // namespace gw
