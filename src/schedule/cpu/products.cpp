#include "schedule/cpu/products.h"

#include <algorithm>

#include "base/checked.h"
#include "fusion/cost.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/tiles.h"

namespace gw::cpu {
namespace {

// So deep a block of a tile's rows and of a panel stays in the nearest cache. Blocks also keep the
// rounding error of long sums small.
constexpr int64_t fitting_words = 256;
// What it costs to take a tile's sums out of the registers and back, counted in words of depth.
constexpr double words_for_a_block = 4;
// The same for scaling whole sums and adding them to floats.
constexpr double words_for_a_scale = 8;
// With more columns in a group, the sums of a block of rows leave the core's cache.
constexpr int64_t fitting_columns = 256;
// What it costs to read a tile's rows again for another group, counted in columns.
constexpr double columns_for_a_group = 0.5;
constexpr double single_panel_gain = 0.97;
constexpr double store_bound_depth = 16;
// What it costs to decode or to evaluate a panel, counted in rows.
constexpr float rows_for_a_decoding = 6;
constexpr int decode_prefetch_bytes = 1024;

constexpr int64_t streamed_block_depth = 256;
constexpr int least_streamed_sums = 6;

}  // namespace

// The instructions that decode narrow weights fill the core's queues, so that its own loads don't
// run far enough ahead to keep the memory busy.
Prefetches streaming_prefetches(double bytes, const Target& target) {
  // Smaller weights may belong to a model that the caches hold whole.
  if (target.gains_from_passing_caches && bytes > 2.0 * target.core_cache_bytes)
    return {.passing = 4096};
  return {.into_second = 16'384, .into_nearest = 4096};
}

DepthShape depth_of(const ConvStage& stage) {
  const Geometry& geometry = stage.input.geometry;
  const int64_t taps = element_count(geometry.window);
  int64_t together = 1;
  for (int axis = geometry.rank() - 1; axis >= 0; --axis) {
    const int64_t window = geometry.window[axis];
    if (window > 1 && geometry.dilations[axis] > 1) break;
    together *= window;
    if (stage.input.input_shape[axis + 1] + geometry.before[axis] + geometry.after[axis] != window)
      break;
  }
  return {taps / together,
          together * floor_div(stage.products.rhs[0].extent(row_coordinate), taps)};
}

double cycles_to_pack(const Formula& formula, const Target& target) {
  return (1 + cost_of(formula, formula.values) / 2) / target.lanes(value_type(formula));
}

ProductChoices::ProductChoices(const Products& products, DepthShape depth, int64_t groups,
                               const StageContext& context, std::optional<Scaling> scaling)
    : products_(products),
      depth_(std::move(depth)),
      groups_(groups),
      columns_(floor_div(products.epilogue.extent(column_coordinate), groups)),
      target_(context.target),
      weights_(constant_weights(products.rhs, context.storages)),
      scaling_(std::move(scaling)),
      is_by_lines_(context.line_rows.has_value()) {
  if (scaling_)
    depth_ = {likely(depth_.segments * depth_.length) / scaling_->depth * scaling_->blocks,
              scaling_->length};
  if (weights_) rows_together_ = weights_->rows_together();
}

double ProductChoices::likely_depth() const {
  return static_cast<double>(depth_.segments) * likely(depth_.length);
}

RightOperand ProductChoices::right(const Instruction& instruction) const {
  if (!weights_) return RightOperand::Evaluated;
  if (scaling_ && scaling_->decodes) return RightOperand::Decoded;
  if (instruction.facts.left || weights_->are_plain(products_.dtype)) return RightOperand::Stored;
  return products_.dtype == DType::F32 ? RightOperand::Decoded : RightOperand::Evaluated;
}

double ProductChoices::weight_bytes(const Instruction& instruction) const {
  const bool has_codes = scaling_ && !scaling_->decodes;
  return bit_width(has_codes ? instruction.facts.codes.value().right : weights_.value().dtype()) /
         8.0;
}

float ProductChoices::task_cost(const Instruction& instruction) const {
  if (right(instruction) != RightOperand::Stored)
    return rows_for_a_decoding * static_cast<float>(scaling_ ? instruction.facts.unit : 1);
  return rows_for_a_fetch(
      likely_depth() * likely(columns_) * groups_ * matrices() * weight_bytes(instruction),
      target_);
}

// A block may be half as deep again, where that saves cutting a segment.
void ProductChoices::block_depth(ProductSchedule& schedule, int64_t words) const {
  const Tile& tile = schedule.tile;
  const int64_t usual = words * tile.unit();
  const int64_t deepest = usual * 3 / 2;
  const Size length = round_up(depth_.length, tile.unit());
  schedule.block_segments = 1;
  if (!length.is_constant()) {
    schedule.block_length = usual;
  } else if (length.constant() > deepest && !scaling_) {
    const int together = schedule.right == RightOperand::Evaluated ? 1 : rows_together_;
    schedule.block_length =
        round_up(even_block(length, usual), std::max(tile.unrolled_words * tile.unit(), together))
            .constant();
  } else {
    schedule.block_length = length.constant();
    for (int64_t count = 2; count <= depth_.segments && count * length.constant() <= deepest;
         ++count) {
      if (depth_.segments % count == 0) schedule.block_segments = count;
    }
    // Blocks of equal depth are less code, unless only very shallow ones are equal.
    const int64_t fitting = usual / std::max<int64_t>(length.constant(), 1);
    if (4 * schedule.block_segments <= std::min(fitting, depth_.segments))
      schedule.block_segments = even_block(depth_.segments, fitting).constant();
  }
}

// Where the left operand stays in the core's cache, a single panel can stay in the nearest one
// while all the rows pass. A wide panel must be shallow, and a narrow one's results must stay near
// too.
bool ProductChoices::suits_single_panels() const {
  const Size rows = products_.epilogue.extent(row_coordinate);
  if (!is_static({rows, columns_, depth_.length}) || rows.constant() <= Streaming::most_rows)
    return false;
  // All the panels of a very shallow product stay near anyway, and whole rows are faster to store.
  if (likely_depth() <= store_bound_depth) return false;
  const double bytes = static_cast<double>(rows.constant()) * byte_width(products_.dtype);
  const bool results_fit =
      bytes * likely(columns_) * groups_ * matrices() <= target_.core_cache_bytes;
  const bool is_narrow = target_.vector_bytes < target_.cache_line_bytes;
  return bytes * likely_depth() <= target_.core_cache_bytes / 4.0 &&
         (is_narrow ? results_fit : likely_depth() <= 1.5 * fitting_words);
}

// Streaming is more code, which an open number of rows gets only if it may well be 1 or 2 and the
// weights are large.
bool ProductChoices::is_worth_streaming(const Size& rows) const {
  return rows.is_constant() ||
         (!products_.has_many_rows &&
          likely_depth() * likely(columns_) * matrices() >= target_.core_cache_bytes / 8.0);
}

// Whether so few rows are possible, and an operand that isn't constant can be read by its lines.
bool ProductChoices::adds_lines(const Tile& tile) const {
  const Size rows = products_.epilogue.extent(row_coordinate);
  const bool has_few_rows =
      rows.is_constant() ? rows.constant() <= Streaming::most_rows : !products_.has_many_rows;
  return has_few_rows && !is_by_lines_ && groups_ == 1 && depth_.segments == 1 &&
         is_float(tile.dtype) && tile.unit() == 1 && !provably_at_most(columns_, 2 * tile.lanes) &&
         std::ranges::all_of(products_.rhs,
                             [](const Formula& matrix) { return contiguous_load(matrix); });
}

bool ProductChoices::stays_in_cache(const Tile& tile) const {
  const double bytes = likely_depth() * likely(round_up(columns_, tile.panel_width())) * groups_ *
                       matrices() * weight_bytes(*tile.instruction);
  return bytes <= target_.core_cache_bytes / 8.0;
}

std::vector<Costed<ProductSchedule>> ProductChoices::with(const Tile& tile) const {
  const Size rows = products_.epilogue.extent(row_coordinate);
  ProductSchedule schedule{.tile = for_sizes(tile, rows, likely_depth()),
                           .right = right(*tile.instruction),
                           .decode_prefetch_bytes = decode_prefetch_bytes,
                           .scaling = scaling_};
  if (schedule.right != RightOperand::Evaluated) {
    schedule.prefetches_next_block = !stays_in_cache(tile);
    // Few rows aren't worth making codes of narrow weights for, and are multiplied as floats.
    const bool streams = scaling_
                             ? scaling_->decodes && !rows.is_constant() && !products_.has_many_rows
                             : is_float(tile.dtype) && tile.unit() == 1 && depth_.segments == 1 &&
                                   is_worth_streaming(rows);
    if (streams) {
      const double bytes =
          likely_depth() * likely(columns_) * matrices() * weight_bytes(*tile.instruction);
      schedule.streaming = {streamed_block_depth, least_streamed_sums,
                            streaming_prefetches(bytes, target_)};
    }
  }
  if (schedule.right == RightOperand::Evaluated && adds_lines(tile))
    schedule.streaming = {streamed_block_depth, least_streamed_sums};
  schedule.fetches_next_results =
      !is_by_lines_ && rows != 1 &&
      !provably_at_most(products_.epilogue.extent(batch_coordinate) * rows * columns_ * groups_ *
                            byte_width(tile.dtype),
                        target_.core_cache_bytes);
  const Size panels = ceil_div(columns_, tile.panel_width());
  const int64_t columns = matrices() * tile.panel_width();

  const bool prefers_single_panels = suits_single_panels();

  std::vector<Costed<ProductSchedule>> found;
  for (const int64_t words : {fitting_words, fitting_words / 2, fitting_words * 2, int64_t{8}}) {
    block_depth(schedule, words);
    const double by_depth = (1 + words_for_a_block / words) *
                            overflow(static_cast<double>(words) / fitting_words) *
                            (scaling_ ? 1 + words_for_a_scale * tile.unit() / scaling_->length : 1);
    // A group's block, and the next one that is being fetched, take half of the core's cache.
    const int64_t panel_bytes =
        std::max<int64_t>(schedule.block_segments * schedule.block_length, 1) * columns *
        (tile.instruction->facts.left && !is_float(tile.dtype) ? 1 : byte_width(tile.left_type()));
    const int64_t fit = std::max<int64_t>(
        std::min(target_.core_cache_bytes / 4 / panel_bytes, fitting_columns / columns), 1);
    for (const int64_t limit : {fit, ceil_divide(fit, 2), 2 * fit, int64_t{1}}) {
      schedule.group_panels = panels.is_constant() ? even_block(panels, limit).constant() : limit;
      const double share = static_cast<double>(limit) / fit;
      const double by_group = (1 + columns_for_a_group / fitting_columns / share) * overflow(share);
      found.push_back({schedule, by_depth * (limit == 1 && prefers_single_panels ? single_panel_gain
                                                                                 : by_group)});
    }
  }
  return found;
}

}  // namespace gw::cpu
