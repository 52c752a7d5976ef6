#include "schedule/cpu/cost.h"

#include <algorithm>
#include <cmath>

#include "base/checked.h"
#include "format/tasks.h"
#include "fusion/cost.h"

namespace gw::cpu {
namespace {

// One file runs on any number of threads, so its time is a blend of these.
struct Machine {
  int threads;
  double weight;
};
constexpr std::array<Machine, 2> machines{{{2, 0.9}, {16, 0.1}}};
// Blocks can be cut finely enough to give each of so many threads a task.
constexpr int64_t most_threads = 64;
// Rows that are streamed must be in one block.
constexpr int64_t lowest_block = Streaming::most_rows + 1;

constexpr double cycles_to_fetch_a_weight = 0.8;
// In simple operations: starting a task, and handing work to other threads at all.
constexpr double work_to_start_a_task = 100;
constexpr double work_to_share = 16'384;

// The time of all the threads together, for a stage whose last thread ends at `time(threads)`.
template <typename Time>
double blended(const Time& time) {
  double total = 0;
  for (const auto [threads, weight] : machines) total += weight * threads * time(threads);
  return total;
}

}  // namespace

int64_t likely(const Size& size) {
  return static_cast<int64_t>(std::clamp(estimate(size), 1.0, 0x1p30));
}

double points_of(const Formula& formula) {
  double points = 1;
  for (const Coordinate& coordinate : formula.coordinates) points *= likely(extent_of(coordinate));
  return points;
}

int lanes_for(const Formula& formula, const Target& target) {
  return target.lanes(formula.exprs[roots_of(formula)[0]].dtype);
}

// An open outer size is often a batch of 1.
double slowdown_out_of_order(const Axis& axis) { return axis.extent.as_symbol() ? 4 : 1.25; }

double overflow(double share) { return share > 1 ? 1.04 + 0.02 * share : 1; }

double time_with_weights(double multiplying, double weights) {
  const double fetching = weights * cycles_to_fetch_a_weight;
  return std::max(multiplying, fetching) + 0.4 * std::min(multiplying, fetching);
}

float rows_for_a_fetch(double weight_bytes, const Target& target) {
  return weight_bytes <= target.core_cache_bytes / 4.0 ? 1 : 5;
}

std::vector<Costed<TaskSize>> task_sizes(const RowWork& stage, const StageContext& context) {
  std::vector<Costed<TaskSize>> sizes;
  const double rows = likely(stage.rows);
  const double total = rows * likely(stage.work) * likely(stage.repeats);
  for (const int64_t work : {32'768, 8192, 64}) {
    const Size task_rows = stage.row_unit * ceil_div(work, max(stage.row_unit * stage.work, 1));
    if (context.line_rows) return {{{work, task_rows}, 1}};
    if (!sizes.empty() && sizes.back().schedule.rows == task_rows) continue;
    // Where sizes are open, they may turn out small, and then one thread should do it all.
    if (!is_static({stage.rows, stage.work, stage.repeats})) {
      sizes.push_back({{work, task_rows}, 1 + work_to_start_a_task / work});
      continue;
    }
    const double tasks = std::ceil(rows / likely(task_rows)) * likely(stage.repeats);
    const double time = blended([&](int threads) {
      return std::ceil(tasks / threads) * (total / tasks + work_to_start_a_task) +
             (tasks > 1 ? work_to_share : 0);
    });
    sizes.push_back({{work, task_rows}, time / total});
  }
  return sizes;
}

std::vector<Costed<Blocking>> blockings(const BlockWork& stage, const StageContext& context) {
  const int64_t rows = stage.likely_rows;
  if (context.line_rows) return {{{likely(*context.line_rows), likely(*context.line_rows)}, 1}};

  const int64_t tasks = stage.repeats * stage.panels;
  const int64_t cells = ceil_divide(rows, stage.cell_rows);
  const float task_cost = stage.task_cost / stage.cell_rows;
  const double ideal = tasks * (cells + task_cost) + stage.repeats * cells * stage.prepare_cost;
  const int64_t fit = stage.fitting_rows;

  std::vector<Costed<Blocking>> found;
  std::vector<int64_t> counts;
  for (const int64_t most_rows : {fit, fit / 2, 2 * fit, fit / 4, int64_t{4}}) {
    // Each height of tile is more code, so blocks get no lower than many threads need.
    const int64_t wanted =
        stage.rows.is_constant() ? rows / ceil_divide(most_threads, tasks) : stage.tile_rows;
    const Blocking blocking{most_rows, std::max(std::min(wanted, most_rows / 2), lowest_block),
                            stage.task_cost, stage.prepare_cost};
    const Cut cut = cut_into_blocks(cells, stage.cell_rows, blocking);
    const int64_t count = stage.rows.is_constant() ? cut.least_blocks.constant() : most_rows;
    if (most_rows < lowest_block || std::ranges::count(counts, count) > 0) continue;
    counts.push_back(count);

    const GridSizes grid{
        cells,     cut.least_blocks.constant(), cut.most_blocks.constant(), stage.panels, tasks,
        task_cost, stage.prepare_cost};
    const double time = blended([&](int threads) { return choose_blocks(grid, threads).time; });
    // Open sizes may turn out larger or smaller, so how evenly they are shared says nothing.
    const double relative =
        stage.rows.is_constant() ? time / ideal : 1 + stage.task_cost / most_rows;
    found.push_back({blocking, relative * overflow(static_cast<double>(most_rows) / fit)});
  }
  return found;
}

}  // namespace gw::cpu
