// u8 times i8, four for each lane, by x86's VNNI.
#include <fmt/format.h>

#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

Val add_products(const Val& unsigned_bytes, const Val& signed_bytes, const Val& sums) {
  return call_intrinsic(fmt::format("x86.avx512.vpdpbusd.{}", 32 * sums.lanes),
                        {sums, unsigned_bytes, signed_bytes}, DType::I32, sums.lanes);
}

class Vpdpbusd final : public ProductInstruction {
 public:
  Vpdpbusd() : ProductInstruction({.name = "vpdpbusd", .unit = 4, .left = DType::U8}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.are_bytes && has_vnni(target);
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return add_products(left, right, sums);
  }
};

// Floats' codes, of which the weights' are the unsigned ones.
class ScaledVpdpbusd final : public ProductInstruction {
 public:
  ScaledVpdpbusd()
      : ProductInstruction({.name = "vpdpbusd",
                            .unit = 4,
                            .left = DType::I8,
                            .codes = byte_codes(DType::U8, INT8_MAX)}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to == DType::I8 && has_vnni(target);
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return add_products(right, left, sums);
  }
};

}  // namespace

const Instruction* vpdpbusd_instruction() {
  static const Vpdpbusd instruction;
  return &instruction;
}

const Instruction* scaled_vpdpbusd_instruction() {
  static const ScaledVpdpbusd instruction;
  return &instruction;
}

}  // namespace gw::codegen
