// A matmul's loop nest for a block of its rows.
#pragma once

#include <list>
#include <optional>

#include "codegen/cpu/products.h"

namespace gw::codegen {

class MatMulEmitter {
 public:
  // Without `block_rows`, it chooses them. With them, every block must have that many.
  MatMulEmitter(Frame& frame, const MatMulStage& stage, const std::optional<Size>& block_rows = {});

  const Size& block_rows() const { return block_rows_; }
  // Of all the parts.
  const Size& panels() const { return panels_; }
  const Size& strips() const { return strips_; }

  // Evaluates some rows of the left operand, unless they can be read in place.
  void pack(const Size& batch, const Range& rows);
  void multiply(const Size& batch, const Range& rows, const Size& first_panel,
                const Size& end_panel);
  // Both, for all panels.
  void emit(const Size& batch, const Range& rows);

 private:
  Frame& frame_;
  const MatMulStage& stage_;
  const Load* in_place_ = nullptr;
  Size block_rows_;
  std::list<ProductsEmitter> parts_;
  Size panels_;
  Size strips_;
  Pointer packed_;
  Size pitch_;
};

}  // namespace gw::codegen
