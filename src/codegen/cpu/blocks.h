// The blocks into which a run cuts a stage's rows, as many as suit its threads.
#pragma once

#include <optional>
#include <set>

#include "codegen/cpu/frame.h"
#include "schedule/cpu/cut.h"

namespace gw::codegen {

// The rows that blocks can have.
struct BlockRows {
  Size most;
  std::optional<std::set<int64_t>> all;  // If they are known.
};
BlockRows exactly(const Size& rows);

class Blocks {
 public:
  // `panels` tasks share each block. With nothing, one thread takes them all.
  Blocks(Frame& frame, const Size& cells, const Size& cell_rows, const cpu::Blocking& blocking,
         const std::optional<Size>& panels);

  const Size& count() const { return count_; }
  // The factor of the launch's tasks that the run doesn't choose.
  Size fixed_count() const { return is_fixed_ ? count_ : Size(1); }
  Size most_cells() const { return cut_.largest_block(); }
  BlockRows rows() const;
  Range cells_of(const Size& block) const;

 private:
  Builder& builder_;
  cpu::Cut cut_;
  Size cell_rows_;
  bool is_fixed_;
  Size count_;
};

// Where one of `parts` nearly equal parts of `total` starts.
inline Size start_of_part(const Size& part, const Size& parts, const Size& total) {
  return floor_div(part * total, parts);
}

}  // namespace gw::codegen
