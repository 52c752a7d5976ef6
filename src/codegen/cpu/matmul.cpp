// Matrix products. A task is one panel of columns for one block of rows.
#include "codegen/cpu/matmul.h"

#include <algorithm>

#include "codegen/ir/loops.h"
#include "fusion/cost.h"

namespace gw::codegen {
namespace {

// With this many rows, fetching the weights once for each block costs nothing that shows.
constexpr int64_t rows_for_each_weight = 192;
// A product stays on one thread if it takes a few microseconds: this many steps of one row along a
// strip. However few its rows, fetching the weights costs as much as some.
constexpr int64_t most_serial_steps = 4096;
constexpr int64_t rows_worth_a_fetch = 8;

Size choose_block_rows(const Frame& frame, const MatMulStage& stage, DType dtype, bool in_place) {
  const bool constant = std::ranges::all_of(
      stage.parts, [&](const Products& part) { return Weights::are_constant(frame, part.rhs); });
  // Narrow weights are decoded for each block, much as other operands are packed.
  const bool are_plain = constant && stage.parts[0].rhs[0].plain_load();
  Size limit = are_plain ? rows_for_each_weight : rows_for_each_packing;
  const Size depth = stage.lhs.extent(column_coordinate);
  if (!in_place && constant && depth.is_constant()) {
    // A packed block should stay in the core's cache.
    const Size fitting =
        floor_div(frame.target.core_cache_bytes / 2, max(depth, 1) * byte_width(dtype));
    limit = min(limit, max(fitting, rows_for_each_weight / 2));
  }
  // Whole tiles are faster, but with few blocks it matters more that the threads get equal ones.
  const Size rows = stage.lhs.extent(row_coordinate);
  return round_up(shared_block(rows, limit), provably_at_most(rows, 4 * limit) ? 1 : 12);
}

}  // namespace

MatMulEmitter::MatMulEmitter(Frame& frame, const MatMulStage& stage,
                             const std::optional<Size>& block_rows)
    : frame_(frame), stage_(stage) {
  const Size depth = stage.lhs.extent(column_coordinate);
  const Dot dot = choose_dot(frame, stage.parts, 1);
  const DType dtype = left_type(dot, stage.parts[0].dtype);
  // A row's last word mustn't reach past it.
  if (value_type(stage.lhs) == dtype && frame.builder.is_multiple(depth, unit_of(dot))) {
    in_place_ = contiguous_load(stage.lhs);
  }
  block_rows_ = block_rows.value_or(choose_block_rows(frame, stage, dtype, in_place_ != nullptr));
  for (const Products& part : stage.parts) {
    parts_.emplace_back(frame, part, Depth{.length = depth}, dot, 1, block_rows_,
                        block_rows.value_or(stage.lhs.extent(row_coordinate)));
    panels_ += parts_.back().panels();
    strips_ += parts_.back().panels() * part.rhs.size();
  }
  pitch_ = odd_pitch(frame.target, dtype, depth);
  if (!in_place_) packed_ = frame.scratch(dtype, block_rows_ * pitch_);
}

void MatMulEmitter::pack(const Size& batch, const Range& rows) {
  if (in_place_) return;
  pack_block(frame_.point(stage_.lhs).at(batch_coordinate, batch), rows,
             {0, stage_.lhs.extent(column_coordinate)}, packed_, pitch_,
             frame_.target.lanes(packed_.dtype));
}

void MatMulEmitter::emit(const Size& batch, const Range& rows) {
  pack(batch, rows);
  multiply(batch, rows, 0, panels_);
}

void MatMulEmitter::multiply(const Size& batch, const Range& rows, const Size& first_panel,
                             const Size& end_panel) {
  const Point lhs = frame_.point(stage_.lhs).at(batch_coordinate, batch);
  const auto row_start = [&](const Size& row) {
    if (!in_place_) return packed_ + row * pitch_;
    return lhs.at(row_coordinate, rows.first + row).at(column_coordinate, 0).address(*in_place_);
  };
  Size before;
  for (ProductsEmitter& part : parts_) {
    const auto within = [&](const Size& panel) {
      return parts_.size() == 1 ? panel
                                : frame_.builder.let(min(max(panel - before, 0), part.panels()));
    };
    const Size from = within(first_panel);
    part.emit({batch, 0, rows, row_start}, from, within(end_panel));
    before += part.panels();
  }
}

Size emit(Frame& frame, const MatMulStage& stage) {
  Builder& builder = frame.builder;
  MatMulEmitter matmul(frame, stage);
  const Size batches = stage.lhs.extent(batch_coordinate);
  const Size rows = stage.lhs.extent(row_coordinate);
  const Size& block_rows = matmul.block_rows();
  const Size blocks = ceil_div(rows, block_rows);
  const Size tasks = batches * blocks * matmul.panels();
  const Size steps = batches * max(rows, rows_worth_a_fetch) *
                     (stage.lhs.extent(column_coordinate) + 1) * matmul.strips();
  const bool is_small = provably_at_most(steps, most_serial_steps);

  const auto emit_block = [&](const Size& number, const Size& first, const Size& last) {
    const std::vector<Size> digits = digits_of(builder, number, {batches, blocks});
    const Size first_row = blocks == 1 ? Size(0) : digits[1] * block_rows;
    const Size count = builder.is_multiple(rows, block_rows) ? block_rows
                       : blocks == 1 ? rows
                                     : builder.let(min(block_rows, rows - first_row));
    frame.unless_prepared(number, [&] { matmul.pack(digits[0], {first_row, count}); });
    matmul.multiply(digits[0], {first_row, count}, first, last);
  };
  for_each_run(builder, is_small ? Size(0) : builder.first_task(),
               is_small ? tasks : builder.end_task(), matmul.panels(), emit_block);
  return is_small ? Size(1) : tasks;
}

}  // namespace gw::codegen
