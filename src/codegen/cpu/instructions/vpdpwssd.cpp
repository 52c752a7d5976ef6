// Floats as 16-bit codes, two for each lane, by x86's VNNI.
#include <fmt/format.h>

#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Vpdpwssd final : public ProductInstruction {
 public:
  Vpdpwssd()
      : ProductInstruction(
            {.name = "vpdpwssd", .unit = 2, .left = DType::I16, .codes = word_codes}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to && has_vnni(target);
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic(fmt::format("x86.avx512.vpdpwssd.{}", 32 * sums.lanes),
                          {sums, left, right}, DType::I32, sums.lanes);
  }
};

}  // namespace

const Instruction* vpdpwssd_instruction() {
  static const Vpdpwssd instruction;
  return &instruction;
}

}  // namespace gw::codegen
