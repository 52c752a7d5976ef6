#include "codegen/cpu/blocks.h"

namespace gw::codegen {

BlockRows exactly(const Size& rows) {
  return {rows, rows.is_constant() ? std::optional(std::set{rows.constant()}) : std::nullopt};
}

Blocks::Blocks(Frame& frame, const Size& cells, const Size& cell_rows,
               const cpu::Blocking& blocking, const std::optional<Size>& panels)
    : builder_(frame.builder),
      cut_(cpu::cut_into_blocks(cells, cell_rows, blocking)),
      cell_rows_(cell_rows) {
  if (!panels) cut_.most_blocks = cut_.least_blocks;
  is_fixed_ = !panels || (cells.is_constant() && cut_.least_blocks == cut_.most_blocks);
  // A cost for each task weighs less beside a cell of many rows.
  const auto task_cost =
      static_cast<float>(blocking.task_cost / std::max(typical_value(cell_rows), 1.0));
  count_ = is_fixed_ ? cut_.least_blocks
                     : frame.blocks_of({cells, cut_.least_blocks, cut_.most_blocks, *panels,
                                        task_cost, blocking.prepare_cost});
}

BlockRows Blocks::rows() const {
  BlockRows rows{most_cells() * cell_rows_};
  if (!is_static({cut_.cells, cell_rows_})) return rows;
  rows.all.emplace();
  for (int64_t cells = floor_div(cut_.cells, cut_.most_blocks).constant();
       cells <= most_cells().constant(); ++cells) {
    // The fewest blocks that can hold fewer than one more cell must be able to hold so many.
    const Size blocks = max(floor_div(cut_.cells, cells + 1) + 1, cut_.least_blocks);
    if (ceil_div(cut_.cells, blocks).constant() >= cells)
      rows.all->insert(cells * cell_rows_.constant());
  }
  return rows;
}

Range Blocks::cells_of(const Size& block) const {
  if (count_ == 1) return {0, cut_.cells};
  const Size first = builder_.let(start_of_part(block, count_, cut_.cells));
  if (const std::optional<Size> equal = exact_div(cut_.cells, count_)) return {first, *equal};
  return {first, builder_.let(start_of_part(block + 1, count_, cut_.cells) - first)};
}

}  // namespace gw::codegen
