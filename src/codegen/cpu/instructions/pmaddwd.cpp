// Two 16-bit products for each lane: of u8 times i8, which any target can do, or of floats' codes.
#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Pmaddwd final : public ProductInstruction {
 public:
  Pmaddwd()
      : ProductInstruction({.name = "pmaddwd",
                            .unit = 2,
                            .left = DType::I16,
                            .slots = 1.5,
                            .spare_registers = 1}) {}

  bool suits(const Target& /*target*/, const ProductOperands& operands) const override {
    return operands.are_bytes;
  }
  Val load_right(const Pointer& from, int lanes) const override {
    return cast(ProductInstruction::load_right(from, lanes), DType::I16);
  }
  Val step(const Target& target, const Val& left, const Val& right,
           const Val& sums) const override {
    return keep_in_order(target, sums + sum_pairs(target, left, right));
  }
};

// With AVX-512 the addition takes a multiplier's turn, and nothing is gained.
class ScaledPmaddwd final : public ProductInstruction {
 public:
  ScaledPmaddwd()
      : ProductInstruction({.name = "pmaddwd",
                            .unit = 2,
                            .left = DType::I16,
                            .slots = 1.5,
                            .spare_registers = 1,
                            .codes = word_codes}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to && target.machine == "x86_64" && !target.has("avx512f") &&
           !target.has("avxvnni");
  }
  Val step(const Target& target, const Val& left, const Val& right,
           const Val& sums) const override {
    return keep_in_order(target, sums + sum_pairs(target, left, right));
  }
};

}  // namespace

const Instruction* pmaddwd_instruction() {
  static const Pmaddwd instruction;
  return &instruction;
}

const Instruction* scaled_pmaddwd_instruction() {
  static const ScaledPmaddwd instruction;
  return &instruction;
}

}  // namespace gw::codegen
