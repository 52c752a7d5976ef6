// u8 times i8, four for each lane, by Arm's dot product of mixed signs.
#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Usdot final : public ProductInstruction {
 public:
  Usdot() : ProductInstruction({.name = "usdot", .unit = 4, .left = DType::U8, .slots = 0.9}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.are_bytes && target.has("i8mm");
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic("aarch64.neon.usdot", {sums, left, right}, DType::I32, sums.lanes);
  }
};

}  // namespace

const Instruction* usdot_instruction() {
  static const Usdot instruction;
  return &instruction;
}

}  // namespace gw::codegen
