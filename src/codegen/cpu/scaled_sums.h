// A register tile's work on one block of codes, apart from multiplying them.
#pragma once

#include "codegen/cpu/scaled_rows.h"

namespace gw::codegen {

class ScaledSums {
 public:
  // `rows` and `panel` point at the block's codes.
  ScaledSums(const cpu::Tile& tile, std::span<const Pointer> rows, const Pointer& panel,
             const Size& length);

  // Sets the tile's whole sums, which are by row and then by vector, to what they start from.
  void start(std::span<const Variable> sums) const;
  // Adds what those stand for, and then any outliers of the rows times their weights.
  void add_to(const Pointer& totals, const Size& pitch, std::span<const Variable> sums,
              const std::optional<Pointer>& outliers) const;

 private:
  std::vector<Val> right_scales() const;
  void add_outlier(const Pointer& entry, const Pointer& totals) const;

  const cpu::Tile& tile_;
  const Instruction::Codes& form_;
  std::span<const Pointer> rows_;
  Pointer panel_;
  Size length_;
};

}  // namespace gw::codegen
