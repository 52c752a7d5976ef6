// Floats as 8-bit codes, by Arm's product of small matrices of bytes.
#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Smmla final : public ProductInstruction {
 public:
  Smmla()
      : ProductInstruction({.name = "smmla",
                            .unit = 4,
                            .left = DType::I8,
                            .slots = 0.7,
                            .spare_registers = 3,
                            .codes = byte_codes(DType::I8, INT8_MAX),
                            .is_square = true}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to == DType::I8 && target.has("i8mm");
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic("aarch64.neon.smmla",
                          {sums, reinterpret(left, DType::I8), reinterpret(right, DType::I8)},
                          DType::I32, sums.lanes);
  }
};

}  // namespace

const Instruction* smmla_instruction() {
  static const Smmla instruction;
  return &instruction;
}

}  // namespace gw::codegen
