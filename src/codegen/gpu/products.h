// Tiled products with prologues and an epilogue, for matmul and convolution.
#pragma once

#include "codegen/gpu/operands.h"

namespace gw::codegen::gpu {

// There is a matrix for each batch or for each group, and so one of the two counts is 1. Each group
// has its share of the right operand's columns.
struct LeftOperand {
  Size batches;
  int64_t groups;
  Size rows;
  Size depth;
  std::function<Val(const Size& matrix, const Size& row, const Size& depth)> at;
};

// A task is one tile of one part. Returns their number.
Size emit_products(Workgroup& group, const LeftOperand& lhs, std::span<const Products> parts,
                   const gpu_schedule::MatMul& schedule);

// Runs an epilogue on the anchor's results at one place.
void finish_element(Workgroup& group, const Formula& epilogue, const Size& batch, const Size& row,
                    const Size& column, std::vector<Val> results);

}  // namespace gw::codegen::gpu
