// One product for each lane, in the type of the sums.
#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Fma final : public ProductInstruction {
 public:
  Fma() : ProductInstruction({.name = "fma"}) {}

  bool suits(const Target& /*target*/, const ProductOperands& /*operands*/) const override {
    return true;
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return multiply_add(left, right, sums);
  }
};

}  // namespace

const Instruction* fma_instruction() {
  static const Fma instruction;
  return &instruction;
}

}  // namespace gw::codegen
