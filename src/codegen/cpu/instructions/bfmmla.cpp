// Floats rounded to bf16, by Arm's product of small matrices, whose sums are f32.
#include "codegen/cpu/instructions/product.h"

namespace gw::codegen {
namespace {

class Bfmmla final : public ProductInstruction {
 public:
  Bfmmla()
      : ProductInstruction({.name = "bfmmla",
                            .unit = 2,
                            .left = DType::BF16,
                            .slots = 0.7,
                            .spare_registers = 3,
                            .is_square = true}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.allow_bf16() && target.has("bf16");
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_on_bf16("aarch64.neon.bfmmla", sums, left, right);
  }
};

}  // namespace

const Instruction* bfmmla_instruction() {
  static const Bfmmla instruction;
  return &instruction;
}

}  // namespace gw::codegen
