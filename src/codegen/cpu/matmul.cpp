// Matrix products. A task is one panel of columns for one block of rows.
#include <algorithm>
#include <list>

#include "codegen/cpu/products.h"
#include "codegen/loops.h"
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
  Size limit = constant ? rows_for_each_weight : rows_for_each_packing;
  const Size depth = stage.lhs.extent(column_coordinate);
  if (!in_place && constant && depth.is_constant()) {
    // A packed block should stay in the core's cache.
    const Size fitting =
        floor_div(frame.target.core_cache_bytes / 2, max(depth, 1) * byte_width(dtype));
    limit = min(limit, max(fitting, rows_for_each_weight / 2));
  }
  return round_up(even_block(stage.lhs.extent(row_coordinate), limit), 12);
}

}  // namespace

Size emit(Frame& frame, const MatMulStage& stage) {
  Builder& builder = frame.builder;
  const Size rows = stage.lhs.extent(row_coordinate);
  const Size depth = stage.lhs.extent(column_coordinate);
  const Dot dot = choose_dot(frame, stage.parts, 1);
  const DType dtype = left_type(dot, stage.parts[0].dtype);
  // A row's last word mustn't reach past it.
  const bool is_readable =
      value_type(stage.lhs) == dtype && builder.is_multiple(depth, unit_of(dot));
  const Load* in_place = is_readable ? contiguous_load(stage.lhs) : nullptr;
  const Size block_rows = choose_block_rows(frame, stage, dtype, in_place != nullptr);
  const Size blocks = ceil_div(rows, block_rows);

  std::list<ProductsEmitter> parts;
  Size panels;
  Size strips;
  for (const Products& part : stage.parts) {
    parts.emplace_back(frame, part, Depth{.length = depth}, dot, 1, block_rows, rows);
    panels += parts.back().panels();
    strips += parts.back().panels() * part.rhs.size();
  }

  const Size pitch = odd_pitch(frame.target, dtype, depth);
  const Pointer packed = in_place ? Pointer() : frame.scratch(dtype, block_rows * pitch);

  const Size batches = stage.lhs.extent(batch_coordinate);
  const Size tasks = batches * blocks * panels;
  const bool is_small = provably_at_most(
      batches * max(rows, rows_worth_a_fetch) * (depth + 1) * strips, most_serial_steps);
  const Size begin = is_small ? Size(0) : builder.first_task();
  const Size end = is_small ? tasks : builder.end_task();
  for_each_run(
      builder, begin, end, panels, [&](const Size& number, const Size& first, const Size& last) {
        const std::vector<Size> digits = digits_of(builder, number, {batches, blocks});
        const Size first_row = blocks == 1 ? Size(0) : digits[1] * block_rows;
        const Size count = builder.is_multiple(rows, block_rows) ? block_rows
                           : blocks == 1 ? rows
                                         : builder.let(min(block_rows, rows - first_row));
        const Point lhs = frame.point(stage.lhs).at(batch_coordinate, digits[0]);
        if (!in_place)
          pack_block(lhs, {first_row, count}, {0, depth}, packed, pitch, frame.target.lanes(dtype));

        const RowBlock block{digits[0], 0, {first_row, count}, [&](const Size& row) {
                               if (!in_place) return packed + row * pitch;
                               return lhs.at(row_coordinate, first_row + row)
                                   .at(column_coordinate, 0)
                                   .address(*in_place);
                             }};
        Size before;
        for (ProductsEmitter& part : parts) {
          const auto within = [&](const Size& panel) {
            return parts.size() == 1 ? panel
                                     : builder.let(min(max(panel - before, 0), part.panels()));
          };
          const Size from = within(first);
          part.emit(block, from, within(last));
          before += part.panels();
        }
      });
  return is_small ? Size(1) : tasks;
}

}  // namespace gw::codegen
