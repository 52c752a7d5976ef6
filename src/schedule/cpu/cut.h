// The arithmetic of cutting a stage's rows into blocks, which costs and emitters share.
#pragma once

#include "schedule/cpu/stage_schedules.h"

namespace gw::cpu {

// The size of the blocks, at most `limit`, that cut `total` into as few and as even parts as may
// be.
inline Size even_block(const Size& total, const Size& limit) {
  return max(ceil_div(total, max(ceil_div(total, limit), 1)), 1);
}

// A run cuts the cells into some number of blocks between the least and the most, whose sizes
// differ by at most one.
struct Cut {
  Size cells;
  Size least_blocks;
  Size most_blocks;

  Size largest_block() const { return kept_small(ceil_div(cells, least_blocks)); }
};

inline Cut cut_into_blocks(const Size& cells, const Size& cell_rows, const Blocking& blocking) {
  const Size rows = max(cell_rows, 1);
  const Size least = max(ceil_div(cells, max(floor_div(blocking.most_rows, rows), 1)), 1);
  return {cells, least, max(floor_div(cells, max(ceil_div(blocking.least_rows, rows), 1)), least)};
}

}  // namespace gw::cpu
