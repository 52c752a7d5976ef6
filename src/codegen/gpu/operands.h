// Reading the operands of products and windows an element at a time, through their prologues.
#pragma once

#include "codegen/gpu/workgroup.h"

namespace gw::codegen::gpu {

inline Point element_of(Workgroup& group, const Formula& matrix, const Size& batch, const Size& row,
                        const Size& column) {
  return group.point(matrix)
      .at(batch_coordinate, batch)
      .at(row_coordinate, row)
      .at(column_coordinate, column);
}

// A right operand. Weights stay as the model stores them, unless neighbouring threads could then
// not read neighbouring elements.
class RightOperand {
 public:
  // `may_run_down` says that threads can run down the columns as well as along the rows.
  RightOperand(Workgroup& group, const Formula& matrix, bool may_run_down);

  Val at(const Size& batch, const Size& row, const Size& column) const;
  // Whether neighbouring threads should read down a column.
  bool runs_down() const;

 private:
  Workgroup* group_;
  const Formula* matrix_;
  std::map<ExprId, Pointer> repacked_;  // Row-major copies.
};

// The input's channel under one tap of an output pixel's window, or `border` in the padding.
Val under_window(Workgroup& group, const SlidingInput& input, const Size& pixel, const Size& tap,
                 const Size& channel, const Val& border);

}  // namespace gw::codegen::gpu
