// The product instructions of GPUs, the best first. Each is defined in a file of its own.
#include "codegen/gpu/instructions/instruction.h"

namespace gw {
namespace codegen::gpu {

const ProductInstruction& mma_sync();
const ProductInstruction& mma_by_shuffles();
const ProductInstruction& scalar_fma();

}  // namespace codegen::gpu

std::span<const gpu_schedule::Instruction* const> gpu_product_instructions() {
  using namespace codegen::gpu;
  static const std::vector<const gpu_schedule::Instruction*> table{&mma_sync(), &mma_by_shuffles(),
                                                                   &scalar_fma()};
  return table;
}

}  // namespace gw
