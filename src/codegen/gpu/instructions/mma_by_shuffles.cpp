// The portable twin of mma.sync: the same fragments, multiplied with shuffles. It lets a device
// without the instruction, as PoCL is, test all that surrounds it.
#include "codegen/gpu/instructions/fragments.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/narrow_floats.h"

namespace gw::codegen::gpu {
namespace {

bool can_run(const Target& target, const gpu_schedule::Arithmetic& arithmetic) {
  return arithmetic.rounds_to && !target.gpu->has_mma;
}

class MmaByShuffles final : public FragmentInstruction {
 public:
  MmaByShuffles() : FragmentInstruction("shuffles", can_run) {}

 private:
  void multiply_fragments(Workgroup& group, DType half, std::span<const LeftFragment> lefts,
                          std::span<const RightFragment> rights, const Sums& sums) const override;
};

// A thread fetches its rows from the members of its own quad, and its columns from the quads that
// hold them.
void MmaByShuffles::multiply_fragments(Workgroup& group, DType half,
                                       std::span<const LeftFragment> lefts,
                                       std::span<const RightFragment> rights,
                                       const Sums& sums) const {
  Builder& builder = group.builder;
  const std::vector<Size> place =
      digits_of(builder, group.thread, {0, group.gpu.subgroup_width / warp_threads, 8, 4});
  const Size warp = place[1] * warp_threads;
  using Pair = std::array<Val, 2>;
  // Trips 0 to 3 take each member's first word, and the rest its second.
  builder.loop(0, words, [&](const Size& trip) {
    const Size member = builder.let(floor_mod(trip, 4));
    const Val is_first = builder.less(trip, 4).value;
    const auto fetch = [&](const Val& first, const Val& second, const Size& quad) {
      const Val word = group.from_lane(select(is_first, first, second), warp + quad * 4 + member);
      const Val high = elementwise("arith.shrui", {word, builder.integer(DType::U32, 16)});
      return Pair{widen(cast(word, DType::U16), half), widen(cast(high, DType::U16), half)};
    };
    std::vector<Pair> row_pairs;
    for (const LeftFragment& left : lefts) {
      for (int i = 0; i < 2; ++i) row_pairs.push_back(fetch(left[i], left[i + 2], place[2]));
    }
    std::vector<Pair> column_pairs;
    for (const RightFragment& right : rights) {
      for (int i = 0; i < 2; ++i)
        column_pairs.push_back(fetch(right[0], right[1], place[3] * 2 + i));
    }
    for (size_t r = 0; r < row_pairs.size(); ++r) {
      for (size_t c = 0; c < column_pairs.size(); ++c) {
        const Variable& sum = sums[r / 2 * rights.size() + c / 2][r % 2 * 2 + c % 2];
        sum.set(multiply_add(row_pairs[r][1], column_pairs[c][1],
                             multiply_add(row_pairs[r][0], column_pairs[c][0], sum.get())));
      }
    }
  });
}

}  // namespace

const ProductInstruction& mma_by_shuffles() {
  static const MmaByShuffles instruction;
  return instruction;
}

}  // namespace gw::codegen::gpu
