// From MLIR's gpu, vector, scf, arith and math dialects to LLVM IR.
#pragma once

#include <memory>
#include <string>

#include "target/target.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace gw::codegen {

std::unique_ptr<llvm::Module> lower_to_llvm(const std::string& mlir, const Target& target,
                                            llvm::LLVMContext& context);

}  // namespace gw::codegen
