// u8 times i8, four for each lane, by x86's VNNI.
#include <fmt/format.h>

#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Vpdpbusd final : public ProductInstruction {
 public:
  Vpdpbusd() : ProductInstruction({.name = "vpdpbusd", .unit = 4, .left = DType::U8}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.are_bytes && (target.has("avx512vnni") || target.has("avxvnni"));
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_intrinsic(fmt::format("x86.avx512.vpdpbusd.{}", 32 * sums.lanes),
                          {sums, left, right}, DType::I32, sums.lanes);
  }
};

}  // namespace

const Instruction* vpdpbusd_instruction() {
  static const Vpdpbusd instruction;
  return &instruction;
}

}  // namespace gw::codegen
