// Schedules of pooling, and of convolutions whose groups fit a vector.
#include "schedule/cpu/window.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/checked.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"

namespace gw::cpu {
namespace {

// Fewer independent sums leave a multiply-add unit idle. With more, a line's weights and inputs
// no longer fit the registers.
constexpr double least_sums = 7;
constexpr double most_sums = 12;
constexpr int64_t most_unrolled_taps = 11;
constexpr int64_t most_edge_tiles = 3;
// So many channels of a tile's results stay in the nearest cache for the epilogue.
constexpr int64_t fitting_channels = 256;
// With fewer tasks of rows, the channels are cut too, into cells of at least so many.
constexpr int64_t enough_row_tasks = 32;
constexpr int64_t least_cell_channels = 32;
// Each task finds its lines anew, which costs as much as so many channels.
constexpr float channels_for_a_task = 8;

double slowdown_of_tile(const Size& length, int64_t pixels, int vectors) {
  const double filled = length.is_constant() ? static_cast<double>(likely(length)) /
                                                   ceil_divide(likely(length), pixels)
                                             : pixels;
  const double sums = pixels * vectors;
  const double by_registers =
      std::max(least_sums / (filled * vectors), 1.0) * (sums > most_sums ? 1.1 + 0.02 * sums : 1);
  // A line of open length may be short, and its last tile is computed whole.
  const double by_ends = !length.is_constant() && pixels > 8 ? 2 : 1;
  return by_registers * by_ends * (1 + 0.6 / filled) * (1 + 0.001 * vectors);
}

}  // namespace

WindowGroup group_of(const WindowStage& stage) {
  if (!stage.weights) return {};
  const SlidingInput& input = stage.input;
  const Size& channels = input.output_shape.back();
  const int64_t inputs =
      floor_div(stage.weights->extent(row_coordinate), element_count(input.geometry.window))
          .constant();
  if (channels == input.input_shape.back() && inputs <= 1) return {inputs, 1};
  return {inputs, floor_div(channels * inputs, input.input_shape.back()).constant()};
}

Candidates candidates(const WindowStage& stage, const StageContext& context) {
  const Shape& shape = stage.input.output_shape;
  const Size& channels = shape.back();
  const Size& length = shape.end()[-2];
  const Dims& window = stage.input.geometry.window;
  const WindowGroup group = group_of(stage);
  const int lanes = context.target.lanes(stage.dtype);
  const Size row_work = product(std::span(shape).subspan(2)) * element_count(window) * group.inputs;
  const Size rows = shape[0] * shape[1];
  const double cycles = static_cast<double>(likely(rows)) * likely(row_work) / lanes;

  std::set<std::pair<int64_t, int64_t>> shapes{{1, 1}};  // Pixels, and unrolled taps.
  for (const int64_t limit : {1, 2, 4, 8, 12}) {
    shapes.insert({length.is_constant() ? even_block(length, limit).constant() : limit,
                   window.back() <= most_unrolled_taps ? window.back() : 1});
  }

  // Where a vector of results is a whole line, storing each at once hides behind the next one's
  // sums.
  const bool stores_lines = stage.weights && is_float(stage.dtype) &&
                            context.target.vector_bytes >= context.target.cache_line_bytes;
  const double by_narrow_blocks = stores_lines ? 0.99 : 1.1;

  Candidates found;
  for (const int vectors : {1, 2, 4}) {
    // A short line gets its independent sums from several registers of channels instead.
    if (vectors > 1 && (group.outputs > 1 || !exact_div(channels, vectors * lanes))) break;
    // Blocks and cells of channels hold whole vectors of whole groups.
    const int64_t unit = std::lcm(vectors * lanes / group.outputs * group.outputs, lanes);
    WindowSchedule schedule{.lanes = vectors * lanes, .most_edge_tiles = most_edge_tiles};
    const int64_t cell = round_up(least_cell_channels, unit).constant();
    RowWork work{rows, row_work};
    // An input with a prologue is evaluated in whole lines, which each part would do again.
    if (!context.line_rows && contiguous_load(stage.input.source) &&
        provably_at_most(rows, enough_row_tasks - 1) && channels.is_constant() &&
        channels.constant() > cell) {
      schedule.cell_channels = cell;
      schedule.cell_task_cost = channels_for_a_task / cell;
    }
    for (const auto& [task, sharing] : task_sizes(work, context)) {
      schedule.task = task;
      for (const int64_t block : std::set{unit, round_up(fitting_channels, unit).constant()}) {
        schedule.block_channels = block;
        for (const auto& [pixels, taps] : shapes) {
          schedule.pixels = pixels;
          schedule.unrolled_taps = taps;
          const double slowdown = slowdown_of_tile(length, pixels, vectors) *
                                  (block < fitting_channels ? by_narrow_blocks : 1) *
                                  (taps < window.back() ? 1.5 : 1);
          found.push_back({schedule, cycles * sharing * slowdown});
        }
      }
    }
  }
  return found;
}

}  // namespace gw::cpu
