#include "codegen/cpu/instructions/product.h"

#include <fmt/format.h>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {

Val ProductInstruction::load_left(const Pointer& from, int lanes) const {
  if (facts.unit == 1) return splat(load(from), lanes);
  return reinterpret(splat(reinterpret(load(from, {facts.unit}), DType::I32), lanes), from.dtype);
}

Val sum_pairs(const Target& target, const Val& left, const Val& right) {
  const int lanes = left.lanes / 2;
  if (target.machine == "x86_64") {
    const char* name = lanes == 16  ? "x86.avx512.pmaddw.d.512"
                       : lanes == 8 ? "x86.avx2.pmadd.wd"
                                    : "x86.sse2.pmadd.wd";
    return call_intrinsic(name, {left, right}, DType::I32, lanes);
  }
  const Val products = cast(left, DType::I32) * cast(right, DType::I32);
  const auto every_other = [&](int first) {
    std::vector<int> picks(lanes);
    for (int lane = 0; lane < lanes; ++lane) picks[lane] = 2 * lane + first;
    return pick_lanes(products, products, picks);
  };
  return every_other(0) + every_other(1);
}

Val call_on_bf16(std::string_view name, const Val& sums, const Val& first, const Val& second) {
  // The builder holds a bf16 as an f32, so it has no name for this type.
  const std::string halves = fmt::format("vector<{}xbf16>", 2 * first.lanes);
  const auto as_halves = [&](const Val& words) {
    return sums.builder
        ->define(words.dtype, words.lanes,
                 fmt::format("llvm.bitcast {} : {} to {}", words.name, words.type(), halves))
        .name;
  };
  const std::string first_halves = as_halves(first);
  return sums.builder->define(
      sums.dtype, sums.lanes,
      fmt::format(R"(llvm.call_intrinsic "llvm.{0}"({1}, {2}, {3}) : ({4}, {5}, {5}) -> {4})", name,
                  sums.name, first_halves, as_halves(second), sums.type(), halves));
}

Val keep_in_order(const Target& target, const Val& sums) {
  return sums.builder->define(
      sums.dtype, sums.lanes,
      fmt::format(R"(llvm.inline_asm has_side_effects "", "={0},0" {1} : ({2}) -> {2})",
                  target.machine == "x86_64" ? 'v' : 'w', sums.name, sums.type()));
}

}  // namespace gw::codegen
