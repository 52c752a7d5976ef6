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

// A right operand, whose constants are read as the model stores them or from row-major copies.
class RightOperand {
 public:
  RightOperand(Workgroup& group, const Formula& matrix, const gpu_schedule::Right& schedule);

  Val at(const Size& batch, const Size& row, const Size& column) const;

 private:
  Workgroup* group_;
  const Formula* matrix_;
  std::map<ExprId, Pointer> copies_;
};

// The input's channel under one tap of an output pixel's window, or `border` in the padding.
Val under_window(Workgroup& group, const SlidingInput& input, const Size& pixel, const Size& tap,
                 const Size& channel, const Val& border);

}  // namespace gw::codegen::gpu
