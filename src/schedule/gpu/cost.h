// The cost model of GPU schedules. It is rules of thumb, as nothing has been timed on a GPU: a
// schedule that follows them all costs 1, and each departure multiplies that.
#pragma once

#include "schedule/gpu/schedule.h"

namespace gw::gpu_schedule {

// What a tile is chosen for.
struct ProductSize {
  Size matrices;  // Batches or groups, each with tiles of its own.
  Size rows;
  Shape columns;   // Of each part.
  int rights = 1;  // The most right operands that share a left one.
  bool is_attention = false;

  // The right operands that one workgroup multiplies by. Attention takes its values two tiles at a
  // time, since a workgroup for each would work out the same scores.
  int rights_at_once(int tile_columns) const;
  int64_t sums_per_thread(const Tile& tile, int tile_rows) const;
};

double workgroup_cost(int threads);
double reduce_cost(const Reduce& reduce, int threads, const ReduceStage& stage, const Gpu& gpu);
double tile_cost(const Tile& tile, const ProductSize& size);
// `budget` is the number of threads up to which a scatter's rows are divided.
double scatter_cost(int64_t budget, int threads);

// The factors for a choice other than the usual one.
inline constexpr double other_layout_cost = 1.3;
inline constexpr double other_instruction_cost = 1.5;
inline constexpr double other_direction_cost = 2;
inline constexpr double other_algorithm_cost = 3;

// Whether a convolution is usually direct, as its groups would leave most of a tile idle.
bool has_narrow_groups(const ConvStage& stage);
// Whether threads usually read a convolution's windows along the channels, or from pixel to pixel.
bool has_long_channel_runs(const ConvStage& stage);

// A power of two that isn't above `most`, and that covers the size if that is known.
int threads_to_cover(const Size& size, int most);

}  // namespace gw::gpu_schedule
