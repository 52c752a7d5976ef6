// The terms that the costs of all CPU stages are made of. Times are in cycles of one core.
#pragma once

#include <optional>
#include <vector>

#include "schedule/cpu/candidates.h"
#include "schedule/cpu/cut.h"

namespace gw::cpu {

// A whole number that a size is likely to be near, and at least 1.
int64_t likely(const Size& size);

// How many points a formula is likely to be evaluated at.
double points_of(const Formula& formula);
// How many of a formula's results fill a register.
int lanes_for(const Formula& formula, const Target& target);

// How much slower a loop runs with its lanes along an outer axis, against the order of memory.
double slowdown_out_of_order(const Axis& axis);

// How much slower a loop runs when what it reuses takes `share` of the cache that it may count on.
double overflow(double share);

// The time of a stage that multiplies and fetches weights. Prefetching hides most of the lesser.
double time_with_weights(double multiplying, double weights);

// What it costs a task to fetch its panel of so many bytes of weights, counted in rows.
float rows_for_a_fetch(double weight_bytes, const Target& target);

// A stage of equal rows with little to share between them.
struct RowWork {
  Size rows;
  Size work;          // Of a row, in simple operations.
  Size row_unit = 1;  // A task holds a multiple of so many rows.
  Size repeats = 1;   // Each has tasks of its own.
};
// The sizes of task worth trying, each with its time on several threads over the ideal one.
std::vector<Costed<TaskSize>> task_sizes(const RowWork& stage, const StageContext& context);

// A stage whose tasks each multiply a block of rows by a panel.
struct BlockWork {
  Size rows;
  int64_t cell_rows = 1;  // Blocks are cut between cells of so many rows.
  int64_t likely_rows;
  int64_t repeats;  // The batches, images or groups, each of which has its own blocks.
  int64_t panels;
  int tile_rows;
  int64_t fitting_rows;  // With more, what a block reuses leaves the core's cache.
  float task_cost;       // As in Blocking.
  float prepare_cost;
};
// The blockings worth trying, each with its time on several threads over the ideal one.
std::vector<Costed<Blocking>> blockings(const BlockWork& stage, const StageContext& context);

}  // namespace gw::cpu
