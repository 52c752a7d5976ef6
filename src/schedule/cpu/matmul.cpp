// Schedules of matrix products.
#include <algorithm>
#include <numeric>
#include <set>

#include "fusion/cost.h"
#include "fusion/stages.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/products.h"
#include "schedule/cpu/scaling.h"
#include "schedule/cpu/tiles.h"

namespace gw::cpu {
namespace {

// With this many rows, fetching stored weights once for each block costs nothing that shows.
constexpr int64_t rows_for_each_weight = 192;
// A product stays on one thread if it takes a few microseconds: this many steps of one row along
// one matrix's panel. However few its rows, fetching the weights costs as much as some.
constexpr int64_t most_serial_steps = 4096;
constexpr int64_t rows_worth_a_fetch = 8;
// What it costs to add up a vector's lanes, counted in a tile's multiply-adds.
constexpr double steps_to_add_lanes = 8;

class MatMulChoices {
 public:
  MatMulChoices(const MatMulStage& stage, const StageContext& context,
                const std::optional<Scaling>& scaling)
      : stage_(stage),
        context_(context),
        scaling_(scaling),
        batches_(stage.lhs.extent(batch_coordinate)),
        rows_(stage.lhs.extent(row_coordinate)),
        depth_(stage.lhs.extent(column_coordinate)) {
    for (const Products& part : stage.parts)
      parts_.emplace_back(part, DepthShape{1, depth_}, 1, context, scaling);
  }

  // The parts take their best tiles together, then their second best, and so on.
  void add(const Instruction& instruction, Candidates& found) const {
    std::vector<std::vector<Costed<Tile>>> by_part;
    by_part.reserve(parts_.size());
    size_t ranks = SIZE_MAX;
    for (const ProductChoices& part : parts_) {
      by_part.push_back(tiles(instruction, stage_.parts[0].dtype, part.columns(),
                              most_scattered_rows, context_.target,
                              context_.given_width(by_part.size())));
      ranks = std::min(ranks, by_part.back().size());
    }
    for (size_t rank = 0; rank < ranks; ++rank) {
      std::vector<Costed<Tile>> chosen;
      chosen.reserve(by_part.size());
      for (const auto& listed : by_part) chosen.push_back(listed[rank]);
      if (can_read_in_place(chosen[0].schedule)) add(chosen, /*packs_left=*/false, found);
      add(chosen, /*packs_left=*/true, found);
    }
  }

 private:
  // A row's last word mustn't reach past it.
  bool can_read_in_place(const Tile& tile) const {
    return value_type(stage_.lhs) == tile.left_type() && exact_div(depth_, tile.unit()) &&
           contiguous_load(stage_.lhs);
  }

  int64_t fitting_rows(const Tile& tile, bool packs_left) const {
    const auto is = [&](RightOperand kind) {
      return
          [&, kind](const ProductChoices& part) { return part.right(*tile.instruction) == kind; };
    };
    // Narrow weights are decoded for each block, much as other operands are packed.
    const int64_t rows = std::ranges::all_of(parts_, is(RightOperand::Stored))
                             ? rows_for_each_weight
                             : rows_for_each_packing;
    if (!packs_left || !depth_.is_constant() ||
        std::ranges::any_of(parts_, is(RightOperand::Evaluated)))
      return rows;
    const int64_t packed =
        context_.target.core_cache_bytes / 2 / (likely(depth_) * byte_width(tile.left_type()));
    return std::min(rows, std::max(packed, rows_for_each_weight / 2));
  }

  // A row that is read in place gets its dot products only beside the narrowest tile.
  int64_t most_dotted_columns(const ProductSchedule& product, bool packs_left) const {
    const Tile& tile = product.tile;
    if (parts_.size() > 1 || parts_[0].matrices() > 1 || !parts_[0].columns().as_symbol() ||
        product.right != RightOperand::Evaluated || !is_float(tile.dtype) || tile.unit() > 1 ||
        !(packs_left || tile.vectors == 1))
      return 0;
    const double for_a_dot = 2.0 * likely(depth_) / tile.lanes + steps_to_add_lanes;
    return std::min<int64_t>(tile.vectors * likely(depth_) / for_a_dot, tile.lanes);
  }

  void add(const std::vector<Costed<Tile>>& chosen, bool packs_left, Candidates& found) const {
    const Tile& first = chosen[0].schedule;
    std::vector<std::vector<Costed<ProductSchedule>>> by_part;
    Size panels;
    Size micropanels;
    double step = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      by_part.push_back(parts_[i].with(chosen[i].schedule));
      const Size own = ceil_div(parts_[i].columns(), chosen[i].schedule.panel_width());
      panels += own;
      micropanels += own * parts_[i].matrices();
      step += chosen[i].cost * parts_[i].matrices();
    }
    double packing = packs_left ? cycles_to_pack(stage_.lhs, context_.target) : 0;
    double cycles = (step + packing) * likely(rows_) * likely(depth_);
    if (scaling_) {
      // Threads that share a block each make its codes. Floats decode as they multiply.
      const double scaling = cycles_to_scale(*scaling_, context_.target);
      const double decoding = scaling_->decodes ? parts_[0].task_cost(*first.instruction) : 0;
      const int sharers = likely(batches_) * likely(rows_) > 2 * rows_for_each_weight ? 1 : 2;
      cycles = ((step + packing + sharers * scaling) * likely(rows_) + step * decoding) *
               parts_[0].likely_depth();
      packing += scaling;
    }
    cycles *= likely(batches_);
    const bool is_small = provably_at_most(
        batches_ * max(rows_, rows_worth_a_fetch) * (depth_ + 1) * micropanels, most_serial_steps);
    const BlockWork work{.rows = rows_,
                         .likely_rows = likely(rows_),
                         .repeats = likely(batches_),
                         .panels = likely(panels),
                         .tile_rows = first.rows,
                         .fitting_rows = fitting_rows(first, packs_left),
                         .task_cost = parts_[0].task_cost(*first.instruction),
                         .prepare_cost = static_cast<float>(packing / step * likely(panels))};
    const std::vector<Costed<Blocking>> cuts = blockings(work, context_);

    std::set<std::vector<std::array<int64_t, 3>>> seen;
    for (size_t way = 0; way < by_part[0].size(); ++way) {
      MatMulSchedule schedule{.packs_left = packs_left};
      std::vector<std::array<int64_t, 3>> blocks;
      for (const auto& listed : by_part) {
        schedule.parts.push_back(listed[way].schedule);
        blocks.push_back(blocks_of(listed[way].schedule));
      }
      if (!seen.insert(std::move(blocks)).second) continue;
      schedule.parts[0].most_dotted_columns = most_dotted_columns(schedule.parts[0], packs_left);
      const double alone = cycles * by_part[0][way].cost;
      for (const auto& [blocking, sharing] : cuts) {
        schedule.blocking = blocking;
        found.push_back({schedule, alone * (sharing + (is_small && !context_.line_rows ? 1 : 0))});
      }
      if (!is_small || context_.line_rows) continue;
      schedule.blocking = cuts[0].schedule;
      schedule.is_serial = true;
      found.push_back({schedule, alone});
    }
  }

  const MatMulStage& stage_;
  const StageContext& context_;
  const std::optional<Scaling>& scaling_;
  Size batches_;
  Size rows_;
  Size depth_;
  std::vector<ProductChoices> parts_;
};

// Where the rows may be few and may be rounded to bytes, and all the weights have 4 bits.
std::optional<NibbleStreaming> nibble_streaming(const MatMulStage& stage,
                                                const StageContext& context) {
  constexpr int64_t longest_block = 32;
  constexpr int most_tile_rows = 4;
  if (context.line_rows || stage.parts[0].has_many_rows ||
      provably_at_most(NibbleStreaming::most_rows + 1, stage.lhs.extent(row_coordinate)))
    return std::nullopt;
  const int64_t depth = stage.lhs.extent(column_coordinate).constant();
  int64_t length = std::gcd(depth, longest_block);
  double bytes = 0;
  for (const Products& part : stage.parts) {
    bytes += static_cast<double>(depth) * likely(part.epilogue.extent(column_coordinate)) *
             part.rhs.size() / 2;
    const ConstantWeights weights = constant_weights(part.rhs, context.storages).value();
    if (!weights.are_nibbles()) return std::nullopt;
    for (const auto* views : {&weights.zeros, &weights.scales}) {
      for (const ConstantView& view : *views) length = std::gcd(length, view.period());
    }
  }
  std::vector<const Instruction*> usable = float_instructions(context, DType::I8);
  std::erase_if(usable, [](const Instruction* instruction) {
    return instruction->facts.left != DType::I8 || instruction->facts.is_square;
  });
  if (usable.empty() || length % block_unit != 0) return std::nullopt;
  const auto slots = [](const Instruction* instruction) { return instruction->facts.slots; };
  return NibbleStreaming{std::ranges::min(usable, {}, slots),
                         most_tile_rows,
                         {depth, depth / length, length, true},
                         streaming_prefetches(bytes, context.target)};
}

}  // namespace

Candidates candidates(const MatMulStage& stage, const StageContext& context) {
  ScalingChoices scalings(stage.parts, 1, 1, context);
  const std::optional<NibbleStreaming> nibbles =
      scalings.operand_type() == DType::I8 ? nibble_streaming(stage, context) : std::nullopt;
  // Then the tiles never run, and only give the panels their width.
  const bool only_streams =
      nibbles && provably_at_most(stage.lhs.extent(row_coordinate), NibbleStreaming::most_rows);
  Candidates found;
  for (const Instruction* instruction :
       instructions_for(stage.parts, 1, scalings.operand_type(), context)) {
    const std::optional<Instruction::Codes>& codes = instruction->facts.codes;
    const std::optional<Scaling> scaling =
        codes && !only_streams ? scalings.with(*codes) : std::nullopt;
    if (!codes || scaling) MatMulChoices(stage, context, scaling).add(*instruction, found);
  }
  if (!nibbles) return found;
  for (auto& candidate : found) {
    auto& matmul = std::get<MatMulSchedule>(candidate.schedule);
    matmul.nibbles = nibbles;
    for (ProductSchedule& part : matmul.parts) {
      part.streaming.reset();
      matmul.nibbles->tile_rows =
          std::min(matmul.nibbles->tile_rows, std::max(part.tile.rows / part.tile.strips, 1));
    }
  }
  return found;
}

}  // namespace gw::cpu
