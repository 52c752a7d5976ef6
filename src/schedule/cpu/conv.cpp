// Schedules of dense and grouped convolutions: direct, by Winograd's method, or as a window.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/checked.h"
#include "fusion/cost.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/products.h"
#include "schedule/cpu/scaling.h"
#include "schedule/cpu/tiles.h"
#include "schedule/cpu/winograd.h"

namespace gw::cpu {
namespace {

// With fewer, a block would wait for its weights. With more, it would leave the core's cache.
constexpr int64_t fitting_pixels = 224;
constexpr int64_t fitting_squares = 32;
constexpr double deep_window = 256;
constexpr int64_t few_squares = 18;
constexpr double cycles_for_a_transformed_vector = 5;
// Networks narrow their images as they widen their channels, which keeps this about the same.
constexpr double typical_pixels_times_weights = 1 << 24;

// The output's batch and spatial sizes, with guesses for the open ones. An open batch is most
// often 1, and a schedule that suits one image suits more.
Dims likely_output(const ConvStage& stage) {
  const Shape& shape = stage.input.output_shape;
  const Shape sizes = spatial(shape);
  double pixels =
      typical_pixels_times_weights / likely(stage.input.input_shape.back()) / likely(shape.back());
  int open = 0;
  for (const Size& size : sizes) size.is_constant() ? pixels /= likely(size) : ++open;
  Dims dims{shape[0].is_constant() ? likely(shape[0]) : 1};
  // A multiple of any square's side favours none.
  for (const Size& size : sizes)
    dims.push_back(size.is_constant()
                       ? likely(size)
                       : 4 * static_cast<int64_t>(std::ceil(std::pow(pixels, 1.0 / open) / 4)));
  return dims;
}

// The share of the taps that lie outside the padding, if a wide dilation makes the rest worth
// skipping. Zeros times a weight that isn't finite would count.
std::optional<double> share_worth_multiplying(const ConvStage& stage, const Dims& output,
                                              const StageContext& context) {
  constexpr int64_t least_dilation = 4;
  const Geometry& geometry = stage.input.geometry;
  if (std::ranges::max(geometry.dilations) < least_dilation || stage.input.fill != 0 ||
      depth_of(stage).segments == 1)
    return std::nullopt;
  double share = 1;
  for (int axis = 0; axis < geometry.rank(); ++axis) {
    // A tap misses the input for as many pixels as it reaches into the padding.
    const double reach = estimate(geometry.before[axis] + geometry.after[axis]) /
                         geometry.strides[axis] / output[axis + 1];
    share *= std::max(1 - reach / 3, 1.0 / geometry.window[axis]);
  }
  const std::optional<ConstantView> weights = winograd_weights(stage, context.storages);
  return share < 0.9 && weights && are_moderate(weights->tensor) ? std::optional(share)
                                                                 : std::nullopt;
}

void add_direct(const ConvStage& stage, const Instruction& instruction,
                const std::optional<Scaling>& scaling, const StageContext& context,
                Candidates& found) {
  const ProductChoices choices(stage.products, depth_of(stage), stage.groups, context, scaling);
  const Dims output = likely_output(stage);
  const int64_t pixels = element_count(output) / output[0];
  const double weights = choices.likely_depth() * likely(choices.columns()) * stage.groups *
                         (scaling ? choices.weight_bytes(instruction) / sizeof(float) : 1);
  // For each pixel and step of the depth. Neighbouring windows share the copy of the input.
  const Geometry& geometry = stage.input.geometry;
  const double copying = (cycles_to_pack(stage.input.source, context.target) +
                          (scaling ? 2 * cycles_to_scale(*scaling, context.target) : 0)) *
                         element_count(geometry.strides) / element_count(geometry.window);
  const std::optional<double> share =
      scaling ? std::nullopt : share_worth_multiplying(stage, output, context);

  for (const auto& [tile, step] :
       tiles(instruction, stage.products.dtype, choices.columns(), most_scattered_rows,
             context.target, context.given_width(0))) {
    const double steps = choices.likely_depth() * element_count(output) * stage.groups;
    const double cycles = time_with_weights(step * steps, weights) + copying * steps;
    const int64_t panels = ceil_divide(likely(choices.columns()), tile.panel_width());
    const BlockWork work{.rows = product(spatial(stage.input.output_shape)),
                         .cell_rows = pixels / output[1],
                         .likely_rows = pixels,
                         .repeats = output[0] * stage.groups,
                         .panels = panels,
                         .tile_rows = tile.rows,
                         .fitting_rows = fitting_pixels,
                         .task_cost = choices.task_cost(instruction),
                         .prepare_cost = static_cast<float>(copying / step * panels)};
    const std::vector<Costed<Blocking>> cuts = blockings(work, context);
    std::set<std::array<int64_t, 3>> seen;
    for (const auto& [product, slowdown] : choices.with(tile)) {
      if (!seen.insert(blocks_of(product)).second) continue;
      const bool skips = share && product.right == RightOperand::Stored;
      for (const auto& [blocking, sharing] : cuts) {
        found.push_back({DirectConvSchedule{product, blocking, skips},
                         cycles * slowdown * sharing * (skips ? *share : 1)});
      }
    }
  }
}

// Each pixel has scales of its own, which all the windows over it share.
void add_direct(const ConvStage& stage, const StageContext& context, Candidates& found) {
  const std::span parts(&stage.products, 1);
  ScalingChoices scalings(parts, element_count(stage.input.geometry.window), stage.groups, context);
  for (const Instruction* instruction :
       instructions_for(parts, depth_of(stage).segments, scalings.operand_type(), context)) {
    const std::optional<Instruction::Codes>& codes = instruction->facts.codes;
    const std::optional<Scaling> scaling = codes ? scalings.with(*codes) : std::nullopt;
    if (!codes || (scaling && !scaling->decodes))
      add_direct(stage, *instruction, scaling, context, found);
  }
}

void add_winograd(const ConvStage& stage, const std::array<int, 2>& outputs,
                  const StageContext& context, Candidates& found) {
  const Shape& shape = stage.input.output_shape;
  const Dims& window = stage.input.geometry.window;
  const Size squares = shape[0] * ceil_div(shape[1], outputs[0]) * ceil_div(shape[2], outputs[1]);
  const Dims output = likely_output(stage);
  const int64_t likely_squares =
      output[0] * ceil_divide(output[1], outputs[0]) * ceil_divide(output[2], outputs[1]);
  const double points = (outputs[0] + window[0] - 1) * (outputs[1] + window[1] - 1);
  const double channels = likely(stage.input.input_shape.back());
  const double filters = likely(shape.back());
  const double lanes = context.target.lanes(DType::F32);
  // For each square and point.
  const double transforming_inputs = std::ceil(channels / lanes) * cycles_for_a_transformed_vector;
  const double transforming_results = std::ceil(filters / lanes) * cycles_for_a_transformed_vector;
  const double weights = points * channels * filters;
  // Weights that come from nearby cost less to read again than squares that leave the cache.
  const double cache_floats = context.target.core_cache_bytes / 4.0;
  const bool prefers_few =
      weights <= 2 * cache_floats && fitting_squares * points * channels > cache_floats / 2;
  const int64_t block_squares = prefers_few ? few_squares : fitting_squares;
  const int most_rows = squares.is_constant() ? most_spaced_rows : most_scattered_rows;

  for (const Instruction* instruction : float_instructions(context)) {
    for (const auto& [tile, step] : tiles(*instruction, DType::F32, shape.back(), most_rows,
                                          context.target, context.given_width(0))) {
      const double cycles = time_with_weights(points * likely_squares * channels * step, weights) +
                            points * likely_squares * (transforming_inputs + transforming_results);
      const int64_t panels = ceil_divide(likely(shape.back()), tile.panel_width());
      const BlockWork work{
          .rows = squares,
          .likely_rows = likely_squares,
          .repeats = 1,
          .panels = panels,
          .tile_rows = tile.rows,
          .fitting_rows = block_squares,
          .task_cost = rows_for_a_fetch(weights * sizeof(float), context.target),
          .prepare_cost = static_cast<float>(transforming_inputs * panels /
                                             (channels * step + transforming_results))};
      for (const auto& [blocking, sharing] : blockings(work, context))
        found.push_back({WinogradSchedule{outputs, for_sizes(tile, squares, channels), blocking},
                         cycles * sharing});
    }
  }
}

// Whether whole groups fit a vector, as a window's tile needs.
bool has_narrow_groups(const ConvStage& stage, const Target& target) {
  const Size& inputs = stage.input.input_shape.back();
  const Size& outputs = stage.input.output_shape.back();
  const auto fits = [&](const Size& channels) {
    return channels.is_constant() && channels != 0 &&
           channels.constant() <= stage.groups * target.lanes(stage.products.dtype);
  };
  return stage.groups > 1 && is_float(stage.products.dtype) && fits(inputs) && fits(outputs) &&
         inputs.constant() <= outputs.constant();
}

}  // namespace

Candidates candidates(const ConvStage& stage, const StageContext& context) {
  Candidates found;
  add_direct(stage, context, found);
  if (context.allows_winograd && !context.line_rows) {
    for (const std::array<int, 2>& outputs : winograd_squares(stage, context.storages))
      add_winograd(stage, outputs, context, found);
  }
  // The costs of windows and of planes are for as many pixels as their formulas are likely to have.
  const double pixels = likely(stage.products.epilogue.extent(row_coordinate));
  for (auto& candidate : found) candidate.cost *= pixels / element_count(likely_output(stage));
  if (has_narrow_groups(stage, context.target)) {
    // Copying so few channels for each pixel, and storing so few, outweighs the arithmetic.
    const Candidates as_windows = candidates(as_window(stage), context);
    const double depth = likely(stage.products.rhs[0].extent(row_coordinate));
    const double vectors =
        points_of(stage.products.epilogue) / context.target.lanes(stage.products.dtype);
    for (auto& direct : found) direct.cost += vectors * std::min(depth, deep_window);
    found.insert(found.end(), as_windows.begin(), as_windows.end());
  }
  return found;
}

}  // namespace gw::cpu
