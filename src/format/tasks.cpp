#include "format/tasks.h"

#include "base/checked.h"

namespace gw {

Blocks choose_blocks(const GridSizes& grid, int) {
  return {std::max<int64_t>(grid.least_blocks, 1), 0};
}

LaunchArguments arguments_for(const Launch& launch, const Bindings& bindings, int threads) {
  LaunchArguments arguments{evaluate(launch.sizes, bindings), evaluate(launch.tasks, bindings)};
  if (const std::optional<Grid>& grid = launch.grid) {
    const GridSizes sizes{evaluate(grid->cells, bindings),
                          evaluate(grid->least_blocks, bindings),
                          evaluate(grid->panels, bindings),
                          arguments.tasks,
                          grid->task_cost,
                          grid->prepare_cost};
    arguments.sizes.push_back(choose_blocks(sizes, threads).count);
    arguments.tasks = checked_mul(arguments.tasks, arguments.sizes.back());
  }
  return arguments;
}

}  // namespace gw
