#include "schedule/gpu/cost.h"

#include <bit>
#include <cmath>

namespace gw::gpu_schedule {
namespace {

constexpr int usual_threads = 256;
constexpr int64_t enough_workgroups = 256;  // To fill a large device.

constexpr int usual_columns = 64;
constexpr int usual_step_words = 16;
constexpr int tallest_tile = 128;
constexpr int tallest_tile_of_open_rows = 64;
constexpr int usual_sums_per_thread = 32;

constexpr int least_positions_per_thread = 4;
constexpr int transaction_elements = 32;
constexpr int64_t least_tiled_filters = 9;
constexpr int64_t least_channel_run = 5;

// Grows by `slope` for each doubling or halving.
double departure(int64_t value, int64_t usual, double slope) {
  return 1 + slope * std::abs(std::log2(static_cast<double>(value) / static_cast<double>(usual)));
}

int usual_sharers(const ReduceStage& stage, bool across_rows, int threads, const Gpu& gpu) {
  const Size rows = stage.body.extent(0);
  const Size length = stage.body.extent(1);
  int most = threads;
  if (across_rows) most /= threads_to_cover(rows, transaction_elements);
  // With neither known, the rows are most likely tokens or pixels, and many.
  if (!length.is_constant() && !rows.is_constant()) most = std::min(most, gpu.subgroup_width);
  return threads_to_cover(ceil_div(length, least_positions_per_thread), most);
}

// As many as the registers hold, but fewer if that fills the device.
int usual_rows(const Tile& tile, const ProductSize& size) {
  const int width = tile.columns * (size.is_attention ? size.rights_at_once(tile.columns) : 1);
  Size tiles_across;
  for (const Size& columns : size.columns) tiles_across += ceil_div(columns, width);
  tiles_across *= size.matrices;

  const auto is_too_tall = [&](int rows) {
    if (size.sums_per_thread(tile, rows) > usual_sums_per_thread) return true;
    if (!size.rows.is_constant()) return rows > tallest_tile_of_open_rows;
    return size.rows.constant() <= rows / 2 ||
           provably_at_most(ceil_div(size.rows, rows) * tiles_across, enough_workgroups / 2);
  };
  int rows = tallest_tile;
  while (rows > tile.instruction->rows && is_too_tall(rows)) rows /= 2;
  return rows;
}

}  // namespace

int ProductSize::rights_at_once(int tile_columns) const {
  return is_attention && !provably_at_most(columns[0], tile_columns) ? 2 : rights;
}

int64_t ProductSize::sums_per_thread(const Tile& tile, int tile_rows) const {
  const int64_t held = rights_at_once(tile.columns) + (is_attention ? 1 : 0);  // With the scores.
  return held * tile_rows * tile.columns / tile.threads();
}

double workgroup_cost(int threads) { return departure(threads, usual_threads, 0.1); }

double reduce_cost(const Reduce& reduce, int threads, const ReduceStage& stage, const Gpu& gpu) {
  return workgroup_cost(threads) *
         departure(reduce.sharers, usual_sharers(stage, reduce.across_rows, threads, gpu), 0.2) *
         (reduce.across_rows == stage.lanes_across_rows ? 1 : other_direction_cost);
}

double tile_cost(const Tile& tile, const ProductSize& size) {
  return workgroup_cost(tile.threads()) * departure(tile.rows, usual_rows(tile, size), 0.2) *
         departure(tile.columns, usual_columns, 0.15) *
         departure(tile.step_words, usual_step_words, 0.05);
}

double scatter_cost(int64_t budget, int threads) {
  return workgroup_cost(threads) * departure(budget, enough_workgroups * usual_threads, 0.1);
}

bool has_narrow_groups(const ConvStage& stage) {
  const Size filters = floor_div(stage.input.output_shape.back(), stage.groups);
  return stage.groups > 1 && provably_at_most(filters, least_tiled_filters - 1);
}

bool has_long_channel_runs(const ConvStage& stage) {
  const Size channels = floor_div(stage.input.input_shape.back(), stage.groups);
  return !provably_at_most(channels, least_channel_run - 1);
}

int threads_to_cover(const Size& size, int most) {
  if (!size.is_constant()) return most;
  return static_cast<int>(std::bit_ceil(std::clamp<uint64_t>(size.constant(), 1, most)));
}

}  // namespace gw::gpu_schedule
