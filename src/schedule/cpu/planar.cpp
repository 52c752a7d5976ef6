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

double cycles_along(const Formula& formula, int coordinate, int lanes) {
  return points_of(formula) * LaneCosts(formula, formula.lane_axis(coordinate), lanes).total() *
         cycles_for_an_operation;
}

// Most vectors straddle two cache lines.
double cycles_to_load(int64_t stride, int lanes) {
  return stride == 1 || is_short_stride(stride, lanes) ? stride : lanes;
}

void choose_blocks(const SlidingInput& planes, int64_t inputs, PlanarSchedule& schedule) {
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
  const Geometry& geometry = planes.geometry;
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
  const Shape output = spatial(planes.output_shape);
  const int64_t line_vectors = ceil_divide(likely(output.back()), lanes);
  const int64_t lines = likely(product(std::span(output).first(output.size() - 1)));
  const double groups = likely(planes.output_shape[0]) * channels / group.outputs;
  const int64_t across = geometry.window.back();
  const int64_t down = element_count(geometry.window) / across;

  const int64_t stride = geometry.strides.back();
  // Integers have no multiply-add.
  const double slots = stage.weights && !is_float(stage.dtype) ? 2.5 : 1;

  const auto add = [&](int64_t filters, int vectors, int height, bool takes_two_passes) {
    const int64_t sums = filters * vectors * height;
    const bool splits_phases = takes_two_passes && stage.weights;
    const bool down_first = takes_two_passes && !stage.weights;
    const double loading = vectors * height * cycles_to_load(splits_phases ? 1 : stride, lanes);
    // Each panel of filters reads a tile's input again.
    const bool input_stays_near =
        filters == group.outputs ||
        group.inputs * down * vectors * height * lanes <= fitting_elements;
    const double fetching = input_stays_near ? 0 : vectors * height * cycles_to_fetch_a_vector;
    // An open line may turn out too short for a wide tile.
    const int lines_or_vectors = output.back().is_constant() ? height : vectors;
    const double shuffling = splits_phases || !stage.weights ? 0 : loading - vectors * height;
    const double step =
        std::max({loading + fetching + filters / 2.0, sums * slots / 2 + shuffling, latency}) +
        0.5 + (filters > 1 ? cycles_for_a_line * lines_or_vectors + loading / 4 : 0);
    const double multiplying = (down_first ? 1 : group.inputs * down) * (across * step + 2);
    const double first_pass =
        vectors * height *
        (down_first      ? stride * (down + 2.0)
         : splits_phases ? group.inputs * std::min(stride, geometry.span(geometry.rank() - 1)) *
                               geometry.strides[0] * (1 + cycles_to_load(stride, lanes))
                         : 0);
    const double tiles = groups * ceil_divide(line_vectors, vectors) * ceil_divide(lines, height);
    const double cycles =
        tiles * (first_pass + ceil_divide(group.outputs, filters) * (10 + sums + multiplying));
    for (const int64_t work : {fitting_elements, 8 * fitting_elements, int64_t{64}}) {
      PlanarSchedule schedule{.lanes = lanes,
                              .vectors = vectors,
                              .lines = height,
                              .unrolled_taps = across <= most_unrolled_taps ? across : 1,
                              .block_work = work,
                              .filters = filters,
                              .splits_phases = splits_phases,
                              .pools_down_first = down_first};
      if (group.inputs * down * across > deepest_whole_sum) schedule.block_terms = block_terms;
      choose_blocks(planes, group.inputs, schedule);
      found.push_back({schedule, (cycles + by_pixels) * (work == fitting_elements ? 1 : 1.1)});
    }
  };

  const bool is_one_group = channels == group.outputs;
  for (const int64_t filters :
       std::set<int64_t>{1, 3, 4, 6, 8, std::min<int64_t>(group.outputs, 8)}) {
    // A panel of weights mustn't span two groups.
    if (filters > group.outputs || (!is_one_group && group.outputs % filters != 0)) continue;
    for (const int vectors : {1, 2, 3, 4, 8}) {
      for (const int height : {1, 2, 3, 4, 8}) {
        const int loads = vectors * height;
        const bool fits = filters * loads + std::min<int64_t>(filters, loads) + 2 <=
                              context.target.vector_registers &&
                          loads <= 8 && vectors <= line_vectors && height <= lines;
        if (!fits && loads > 1) continue;
        add(filters, vectors, height, false);
        if (stage.weights ? stride > 1 : down > 1) add(filters, vectors, height, true);
      }
    }
  }
}

}  // namespace gw::cpu
