// u8 times i8, four for each lane, by NEON's signed dot product. The left operand is taken less
// 128, and a spare row of zeros shows what that leaves out.
#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Sdot final : public ProductInstruction {
 public:
  Sdot()
      : ProductInstruction(
            {.name = "sdot", .unit = 4, .left = DType::U8, .spare_registers = 1, .spare_rows = 1}) {
  }

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.are_bytes && target.has("dotprod");
  }
  Val load_left(const Pointer& from, int lanes) const override {
    return apply(Fn::Xor, {ProductInstruction::load_left(from, lanes),
                           spare_words(*from.builder, lanes)[0]});
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic("aarch64.neon.sdot", {sums, left, right}, DType::I32, sums.lanes);
  }
  std::vector<Val> spare_words(Builder& builder, int lanes) const override {
    return {splat(builder.integer(DType::I8, -128), 4 * lanes)};
  }
  Val finish(const Val& sums, std::span<const Val> spare_sums) const override {
    return sums - spare_sums[0];
  }
};

// Floats' codes are signed as they are.
class ScaledSdot final : public ProductInstruction {
 public:
  ScaledSdot()
      : ProductInstruction({.name = "sdot",
                            .unit = 4,
                            .left = DType::I8,
                            .codes = byte_codes(DType::I8, INT8_MAX)}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to == DType::I8 && target.has("dotprod");
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic("aarch64.neon.sdot", {sums, left, right}, DType::I32, sums.lanes);
  }
};

}  // namespace

const Instruction* sdot_instruction() {
  static const Sdot instruction;
  return &instruction;
}

const Instruction* scaled_sdot_instruction() {
  static const ScaledSdot instruction;
  return &instruction;
}

}  // namespace gw::codegen
