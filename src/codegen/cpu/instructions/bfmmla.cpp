// Floats rounded to bf16, by Arm's product of small matrices, whose sums are f32.
#include <fmt/format.h>

#include "codegen/cpu/instructions/product.h"

namespace gw::codegen {
namespace {

class Bfmmla final : public ProductInstruction {
 public:
  Bfmmla()
      : ProductInstruction({.name = "bfmmla",
                            .unit = 2,
                            .left = DType::BF16,
                            .slots = 0.7,
                            .spare_registers = 3,
                            .is_square = true}) {}

  bool suits(const Target& target, const ProductOperands& operands) const override {
    return operands.rounds_to && operands.rounds_to != DType::F16 && operands.are_plain_fours &&
           target.has("bf16");
  }
  Val step(const Target& /*target*/, const Val& left, const Val& right,
           const Val& sums) const override {
    // The builder holds a bf16 as an f32, so it has no name for this type.
    constexpr const char* halves = "vector<8xbf16>";
    const auto as_halves = [&](const Val& words) {
      return sums.builder
          ->define(words.dtype, words.lanes,
                   fmt::format("llvm.bitcast {} : {} to {}", words.name, words.type(), halves))
          .name;
    };
    const std::string rows = as_halves(left);
    return sums.builder->define(
        sums.dtype, sums.lanes,
        fmt::format(
            R"(llvm.call_intrinsic "llvm.aarch64.neon.bfmmla"({0}, {1}, {2}) : ({3}, {4}, {4}) -> {3})",
            sums.name, rows, as_halves(right), sums.type(), halves));
  }
};

}  // namespace

const Instruction* bfmmla_instruction() {
  static const Bfmmla instruction;
  return &instruction;
}

}  // namespace gw::codegen
