// Schedules of pooling, and of convolutions, whose lanes run along a line of one channel.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/checked.h"
#include "fusion/lane_costs.h"
#include "fusion/planes.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/window.h"

namespace gw::cpu {
namespace {

constexpr int64_t most_unrolled_taps = 7;
constexpr int64_t most_shared_taps = 15;
constexpr int64_t least_block_pixels = 192;
constexpr int64_t least_block_rows = 4;
// So many elements of padded input stay in the nearest cache, beside a block's results.
constexpr int64_t fitting_elements = 4096;
// Blocks keep the rounding error of deeper sums small.
constexpr int64_t deepest_whole_sum = 1024;
constexpr int64_t block_terms = 256;
constexpr double cycles_for_an_operation = 0.5;
constexpr double latency = 4;
// Where a tile of several filters already fills the core, its loads and addresses still show.
constexpr double cycles_for_a_line = 0.25;
constexpr double cycles_to_fetch_a_vector = 1.5;  // From the second cache.
// For each vector of a joined line's sums, and as much again for the loop over a tile's filters.
constexpr double cycles_to_close_a_gap = 2;

double cycles_along(const Formula& formula, int coordinate, int lanes) {
  return points_of(formula) * LaneCosts(formula, formula.lane_axis(coordinate), lanes).total() *
         cycles_for_an_operation;
}

// Most vectors straddle two cache lines.
double cycles_to_load(int64_t stride, int lanes) {
  return stride == 1 || is_short_stride(stride, lanes) ? stride : lanes;
}

// How many rows of the input so many lines of results read.
double rows_under(const Geometry& geometry, int lines) {
  std::set<int64_t> rows;
  for (int line = 0; line < lines; ++line) {
    for (int64_t tap = 0; tap < geometry.window[0]; ++tap)
      rows.insert(line * geometry.strides[0] + tap * geometry.dilations[0]);
  }
  return static_cast<double>(rows.size());
}

void choose_blocks(const SlidingInput& planes, const WindowGroup& group, PlanarSchedule& schedule) {
  const int64_t inputs = group.inputs;
  const Geometry& geometry = planes.geometry;
  const Size& height = planes.output_shape[1];
  const Size& width = planes.output_shape.end()[-2];
  const Shape least = region_under(planes, min(height, least_block_rows), 1);
  const int64_t lines = inputs * likely(product(std::span(least).first(least.size() - 1)));
  const int64_t pixels =
      round_up(std::max(schedule.block_work / lines / geometry.strides.back(), least_block_pixels),
               schedule.vectors * schedule.lanes)
          .constant();
  schedule.block_pixels = max(provably_at_most(width, 2 * pixels) ? width : min(width, pixels), 1);

  const Shape region = region_under(planes, 1, schedule.block_pixels);
  const Size row = inputs * geometry.strides[0] * product(std::span(region).subspan(1));
  // The rows that neighbouring blocks share are copied for each.
  const int64_t fewest = std::max(least_block_rows, 2 * geometry.span(0) / geometry.strides[0]);
  const Size rows = max(floor_div(schedule.block_work, max(row, 1)), fewest);
  schedule.block_rows = kept_small(even_block(height, rows));

  const Size plane = product(region_under(planes, height, width));
  const Size groups = floor_div(planes.output_shape.back(), group.outputs);
  // A few small planes hide the waits between steps. More would only leave the memory idle longer.
  const Size fitting = floor_div(schedule.block_work / 4, max(inputs * plane, 1));
  schedule.block_groups = groups == 1 ? Size(1) : kept_small(even_block(groups, max(fitting, 1)));
}

// The sizes of a plane of results that a schedule is judged at. An input's open sides may well be
// shorter than the typical size, and a tile that suited only that would then be mostly idle.
std::vector<Dims> likely_planes(const SlidingInput& input) {
  const bool may_be_small = input.input_shape.end()[-2].as_symbol() != nullptr;
  std::vector<Dims> found;
  for (const int64_t shrinking : {1, 3, 8}) {
    std::map<std::string, Size> shorter;
    for (const Size& side : spatial(input.input_shape)) {
      if (side.as_symbol()) shorter[*side.as_symbol()] = ceil_divide(likely(side), shrinking);
    }
    Dims& sides = found.emplace_back();
    for (const Size& side : spatial(input.planes->output_shape))
      sides.push_back(likely(substitute(side, shorter)));
    if (!may_be_small) break;
  }
  return found;
}

double cycles_for_a_tile(const WindowStage& stage, const PlanarSchedule& tile) {
  const Geometry& geometry = stage.input.planes->geometry;
  const WindowGroup group = group_of(stage);
  const int64_t across = geometry.window.back();
  const int64_t down = element_count(geometry.window) / across;
  const int64_t stride = geometry.strides.back();
  const int64_t vectors = int64_t{tile.vectors} * tile.lines;
  const int64_t sums = tile.filters * vectors;
  // Integers have no multiply-add.
  const double slots = stage.weights && !is_float(stage.dtype) ? 2.5 : 1;

  const double loads = tile.shares_lines ? tile.vectors * rows_under(geometry, tile.lines) / down
                                         : static_cast<double>(vectors);
  const double loading = loads * cycles_to_load(tile.splits_phases ? 1 : stride, tile.lanes);
  // Each panel of filters reads a tile's input again.
  const bool input_stays_near = tile.filters == group.outputs ||
                                group.inputs * down * vectors * tile.lanes <= fitting_elements;
  const double fetching = input_stays_near ? 0 : vectors * cycles_to_fetch_a_vector;
  const double shuffling = stage.weights ? loading - loads : 0;
  const double step =
      std::max({loading + fetching + tile.filters / 2.0, sums * slots / 2 + shuffling, latency}) +
      0.5 + (tile.filters > 1 ? cycles_for_a_line * tile.lines + loading / 4 : 0);
  const double multiplying = tile.shares_lines       ? group.inputs * across * (down * step + 2)
                             : tile.pools_down_first ? across * step + 2
                                                     : group.inputs * down * (across * step + 2);
  const int64_t phases = std::min(stride, geometry.span(geometry.rank() - 1)) * geometry.strides[0];
  const double first_pass = tile.pools_down_first ? stride * (down + 2.0)
                            : tile.splits_phases
                                ? group.inputs * phases * (1 + cycles_to_load(stride, tile.lanes))
                                : 0;
  return vectors * first_pass +
         ceil_divide(group.outputs, tile.filters) * (10 + sums + multiplying);
}

// For each pixel of one group's results, in a plane with these sides.
double cycles_for_a_pixel(const WindowStage& stage, const PlanarSchedule& tile, const Dims& sides) {
  const Geometry& geometry = stage.input.planes->geometry;
  double pixels = 1;
  double places = 1;  // From the first window to the last, where lines are joined.
  for (int axis = 0; axis < geometry.rank(); ++axis) {
    const int64_t padded = sides[axis] + (geometry.span(axis) - 1) / geometry.strides[axis];
    places = (places - 1) * padded + sides[axis];
    pixels *= sides[axis];
  }
  const double width = sides.back();
  const double lines = pixels / width;
  const double tile_width = tile.vectors * tile.lanes;
  const double tiles = tile.joins_lines
                           ? std::ceil(places / tile_width)
                           : std::ceil(width / tile_width) * std::ceil(lines / tile.lines);
  const double moved_vectors =
      tile.joins_lines ? lines * std::ceil(width / tile.lanes) * group_of(stage).outputs : 0;
  const double closing = moved_vectors * cycles_to_close_a_gap * (1 + 1.0 / tile.filters);
  return (tiles * cycles_for_a_tile(stage, tile) + closing) / pixels;
}

// The tiles that fit the registers and the plane, each with its ways of treating lines.
std::vector<PlanarSchedule> tiles_for(const WindowStage& stage, const Target& target) {
  const SlidingInput& planes = *stage.input.planes;
  const Geometry& geometry = planes.geometry;
  const WindowGroup group = group_of(stage);
  const int lanes = target.lanes(stage.dtype);
  const Shape output = spatial(planes.output_shape);
  const int64_t line_vectors = ceil_divide(likely(output.back()), lanes);
  const int64_t lines = likely(product(std::span(output).first(output.size() - 1)));
  const int64_t across = geometry.window.back();
  const int64_t down = element_count(geometry.window) / across;
  const bool may_share = stage.weights && geometry.rank() == 2 && down <= most_shared_taps;
  const bool is_one_group = likely(planes.output_shape.back()) == group.outputs;

  std::vector<PlanarSchedule> tiles;
  const auto add = [&](PlanarSchedule tile, bool joins_lines, bool shares_lines) {
    tile.joins_lines = joins_lines;
    tile.shares_lines = shares_lines;
    tile.unrolled_taps = shares_lines ? down : across <= most_unrolled_taps ? across : 1;
    if (group.inputs * down * across > deepest_whole_sum) tile.block_terms = block_terms;
    tiles.push_back(tile);
    tile.splits_phases = stage.weights && geometry.strides.back() > 1;
    tile.pools_down_first = !stage.weights && down > 1;
    if (tile.splits_phases || tile.pools_down_first) tiles.push_back(tile);
  };
  for (const int64_t filters :
       std::set<int64_t>{1, 3, 4, 6, 8, std::min<int64_t>(group.outputs, 8)}) {
    // A panel of weights mustn't span two groups.
    if (filters > group.outputs || (!is_one_group && group.outputs % filters != 0)) continue;
    for (const int vectors : {1, 2, 3, 4, 8}) {
      for (const int height : {1, 2, 3, 4, 8}) {
        const int64_t loads = int64_t{vectors} * height;
        const int64_t spare = target.vector_registers - filters * loads;
        if (loads > 1 && (loads > 8 || spare < std::min(filters, loads) + 2)) continue;
        const PlanarSchedule tile{
            .lanes = lanes, .vectors = vectors, .lines = height, .filters = filters};
        const bool is_filled = vectors <= line_vectors && height <= lines;
        if (is_filled) add(tile, false, false);
        if (height == 1 && lines > 1) add(tile, true, false);
        // A column of the weights stays in registers.
        if (is_filled && may_share && spare > filters * down &&
            rows_under(geometry, height) < height * down)
          add(tile, false, true);
      }
    }
  }
  return tiles;
}

}  // namespace

Shape region_under(const SlidingInput& planes, const Size& rows, const Size& pixels) {
  Shape region = spatial(planes.output_shape);
  region.front() = rows;
  region.back() = pixels;
  for (int axis = 0; axis < planes.geometry.rank(); ++axis) {
    region[axis] =
        max((region[axis] - 1) * planes.geometry.strides[axis] + planes.geometry.span(axis), 0);
  }
  return region;
}

void add_planar(const WindowStage& stage, const StageContext& context, Candidates& found) {
  const SlidingInput& planes = *stage.input.planes;
  const WindowGroup group = group_of(stage);
  const int lanes = context.target.lanes(stage.dtype);

  // Elements that lie a plane apart also miss the cache, and may be read for several windows.
  const double planes_apart = loads_crosswise(stage.input.source) ? 3 : 1;
  const double by_channels =
      planes_apart * (cycles_along(stage.input.source, element_coordinate, lanes) +
                      cycles_along(stage.epilogue, column_coordinate, lanes));
  const double channels = likely(planes.output_shape.back());
  for (auto& [schedule, cost] : found) {
    if (std::holds_alternative<WindowSchedule>(schedule))
      cost *= std::ceil(channels / lanes) * lanes / channels;
    cost += by_channels;
  }

  const double copying = std::min(
      cycles_along(planes.source, column_coordinate, lanes),
      cycles_along(planes.source, row_coordinate, lanes) + points_of(planes.source) * 4 / lanes);
  const double by_pixels = copying + cycles_along(stage.epilogue, row_coordinate, lanes);
  const std::vector<Dims> samples = likely_planes(stage.input);
  double pixels = likely(planes.output_shape[0]) * channels / group.outputs;
  for (const int64_t side : samples[0]) pixels *= side;

  for (PlanarSchedule& schedule : tiles_for(stage, context.target)) {
    double cycles = by_pixels;
    for (const Dims& sides : samples)
      cycles += pixels * cycles_for_a_pixel(stage, schedule, sides) / samples.size();
    for (const int64_t work : {fitting_elements, 8 * fitting_elements, int64_t{64}}) {
      schedule.block_work = work;
      choose_blocks(planes, group, schedule);
      found.push_back({schedule, cycles * (work == fitting_elements ? 1 : 1.1)});
    }
  }
}

}  // namespace gw::cpu
