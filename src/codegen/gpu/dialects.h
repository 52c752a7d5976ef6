// Lowers MLIR's gpu dialect to a vendor's: NVVM, ROCDL, or the builtins of OpenCL.
#pragma once

#include "target/target.h"

namespace mlir {
class DialectRegistry;
class Operation;
}  // namespace mlir

namespace gw::codegen::gpu {

void register_dialects(mlir::DialectRegistry& registry);

// The other dialects must be lowered already, or the vendors' patterns would call their libraries.
// Gives the gpu.module in `module`, or null after a diagnostic.
mlir::Operation* lower_gpu_operations(mlir::Operation* module, const Target& target);

}  // namespace gw::codegen::gpu
