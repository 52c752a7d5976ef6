#include "codegen/gpu/fragments.h"

#include <fmt/format.h>

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/narrow_floats.h"

namespace gw::codegen::gpu {
namespace {

void multiply_by_instruction(DType half, const LeftFragment& left, const RightFragment& right,
                             const SumFragment& sums) {
  Builder& builder = *left[0].builder;
  const auto operand = [&](const Val& word) {
    return half == DType::F16 ? reinterpret(word, half).name : word.name;
  };
  const std::array a{operand(left[0]), operand(left[1]), operand(left[2]), operand(left[3])};
  const std::array b{operand(right[0]), operand(right[1])};
  const std::array c{sums[0].get().name, sums[1].get().name, sums[2].get().name,
                     sums[3].get().name};
  constexpr const char* results = "!llvm.struct<(f32, f32, f32, f32)>";
  const Val product = builder.define(
      DType::F32, 4,
      fmt::format("nvvm.mma.sync A[{0}] B[{1}] C[{2}] {{layoutA = #nvvm.mma_layout<row>, layoutB = "
                  "#nvvm.mma_layout<col>, multiplicandAPtxType = #nvvm.mma_type<{3}>, "
                  "multiplicandBPtxType = #nvvm.mma_type<{3}>, shape = #nvvm.shape<m = 16, n = 8, "
                  "k = 16>}} : ({4}, {4}, f32) -> {5}",
                  fmt::join(a, ", "), fmt::join(b, ", "), fmt::join(c, ", "), to_string(half),
                  half == DType::F16 ? "vector<2xf16>" : "i32", results));
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i].set(builder.define(
        DType::F32, 1, fmt::format("llvm.extractvalue {}[{}] : {}", product.name, i, results)));
  }
}

// A thread fetches its rows from the members of its own quad, and its columns from the quads that
// hold them.
void multiply_by_shuffles(Workgroup& group, DType half, std::span<const LeftFragment> lefts,
                          std::span<const RightFragment> rights,
                          std::span<const SumFragment> sums) {
  Builder& builder = group.builder;
  const std::vector<Size> place =
      digits_of(builder, group.thread, {0, group.gpu.subgroup_width / warp_threads, 8, 4});
  const Size warp = place[1] * warp_threads;
  using Pair = std::array<Val, 2>;
  // Trips 0 to 3 take each member's first word, and the rest its second.
  builder.loop(0, fragment_words, [&](const Size& trip) {
    const Size member = builder.let(floor_mod(trip, 4));
    const Val is_first = builder.less(trip, 4).value;
    const auto fetch = [&](const Val& first, const Val& second, const Size& quad) {
      const Val word = group.from_lane(select(is_first, first, second), warp + quad * 4 + member);
      const Val high = elementwise("arith.shrui", {word, builder.integer(DType::U32, 16)});
      return Pair{widen(cast(word, DType::U16), half), widen(cast(high, DType::U16), half)};
    };
    std::vector<Pair> rows;
    for (const LeftFragment& left : lefts) {
      for (int i = 0; i < 2; ++i) rows.push_back(fetch(left[i], left[i + 2], place[2]));
    }
    std::vector<Pair> columns;
    for (const RightFragment& right : rights) {
      for (int i = 0; i < 2; ++i) columns.push_back(fetch(right[0], right[1], place[3] * 2 + i));
    }
    for (size_t r = 0; r < rows.size(); ++r) {
      for (size_t c = 0; c < columns.size(); ++c) {
        const Variable& sum = sums[r / 2 * rights.size() + c / 2][r % 2 * 2 + c % 2];
        sum.set(multiply_add(rows[r][1], columns[c][1],
                             multiply_add(rows[r][0], columns[c][0], sum.get())));
      }
    }
  });
}

}  // namespace

void multiply_fragments(Workgroup& group, DType half, std::span<const LeftFragment> lefts,
                        std::span<const RightFragment> rights, std::span<const SumFragment> sums) {
  if (!group.gpu.has_mma) return multiply_by_shuffles(group, half, lefts, rights, sums);
  for (size_t i = 0; i < sums.size(); ++i)
    multiply_by_instruction(half, lefts[i / rights.size()], rights[i % rights.size()], sums[i]);
}

}  // namespace gw::codegen::gpu
