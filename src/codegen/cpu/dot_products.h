// A product with very few columns, whose lanes run along the depth.
#pragma once

#include "codegen/cpu/tile.h"

namespace gw::codegen {

class DotProducts {
 public:
  DotProducts(Frame& frame, const Formula& right, const Tile& tile, int64_t most_columns);

  // Evaluates one matrix of the right operand, column after column.
  void pack(const Size& batch) const;
  // Stores the row's sum for each column.
  void multiply(const Pointer& row, const Pointer& sums) const;

 private:
  Frame& frame_;
  const Formula& right_;
  int lanes_;
  Size depth_;
  Size columns_;
  Pointer packed_;
};

}  // namespace gw::codegen
