// Floats rounded to bf16, two for each lane, by x86's dot product, whose sums are f32.
#include <fmt/format.h>

#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

class Vdpbf16ps final : public ProductInstruction {
 public:
  Vdpbf16ps() : ProductInstruction({.name = "vdpbf16ps", .unit = 2, .left = DType::BF16}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.allow_bf16() && target.has("avx512bf16");
  }
  // The builder would widen a bf16, so these read words.
  Val load_left(const Pointer& from, int lanes) const override {
    return splat(load(retyped(from, DType::I32)), lanes);
  }
  Val load_right(const Pointer& from, int lanes) const override {
    return load(retyped(from, DType::I32), {lanes});
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    return call_on_bf16(fmt::format("x86.avx512bf16.dpbf16ps.{}", 32 * sums.lanes), sums, right,
                        left);
  }
};

}  // namespace

const Instruction* vdpbf16ps_instruction() {
  static const Vdpbf16ps instruction;
  return &instruction;
}

}  // namespace gw::codegen
