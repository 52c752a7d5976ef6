// u8 times i8, four for each lane, through 16-bit sums of two that the weights prove can't
// saturate.
#include <algorithm>

#include "codegen/cpu/instructions/product.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Whether no two neighbouring weights, each times at most 255, can sum past 16 bits.
bool pairs_fit(const ConstantView& view) {
  constexpr int most = 32767 / 255;
  const std::span<const int8_t> weights = view.tensor.elements<int8_t>();
  for (size_t row = 0; row < view.rows.size(); row += 2) {
    if (view.rows[row + 1] == ConstantView::zero_row) continue;
    const auto fits = [&](int64_t column) {
      return std::abs(weights[view.rows[row] + column] + weights[view.rows[row + 1] + column]) <=
             most;
    };
    if (!std::ranges::all_of(view.columns, fits)) return false;
  }
  return true;
}

Val add_products(const Target& target, const Val& unsigned_bytes, const Val& signed_bytes,
                 const Val& sums) {
  const int lanes = sums.lanes;
  const char* name = lanes == 16  ? "x86.avx512.pmaddubs.w.512"
                     : lanes == 8 ? "x86.avx2.pmadd.ub.sw"
                                  : "x86.ssse3.pmadd.ub.sw.128";
  const Val pairs = call_intrinsic(name, {unsigned_bytes, signed_bytes}, DType::I16, 2 * lanes);
  const Val ones = splat(sums.builder->integer(DType::I16, 1), 2 * lanes);
  return keep_in_order(target, sums + sum_pairs(target, pairs, ones));
}

class Pmaddubsw final : public ProductInstruction {
 public:
  Pmaddubsw()
      : ProductInstruction({.name = "pmaddubsw",
                            .unit = 4,
                            .left = DType::U8,
                            .slots = 2.25,
                            .spare_registers = 2}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return target.has("ssse3") && !operands.byte_weights.empty() &&
           std::ranges::all_of(operands.byte_weights, pairs_fit);
  }
  Val step(const Target& target, const Val& left, const Val& right,
           const Val& sums) const override {
    return add_products(target, left, right, sums);
  }
};

// Floats' codes. The weights' have 7 bits, so that no pair can saturate.
class ScaledPmaddubsw final : public ProductInstruction {
 public:
  ScaledPmaddubsw()
      : ProductInstruction({.name = "pmaddubsw",
                            .unit = 4,
                            .left = DType::I8,
                            .slots = 2.25,
                            .spare_registers = 2,
                            .codes = byte_codes(DType::U8, INT8_MAX / 2)}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to == DType::I8 && target.has("ssse3") && !has_vnni(target);
  }
  Val step(const Target& target, const Val& left, const Val& right,
           const Val& sums) const override {
    return add_products(target, right, left, sums);
  }
};

}  // namespace

const Instruction* pmaddubsw_instruction() {
  static const Pmaddubsw instruction;
  return &instruction;
}

const Instruction* scaled_pmaddubsw_instruction() {
  static const ScaledPmaddubsw instruction;
  return &instruction;
}

}  // namespace gw::codegen
