#include "codegen/gpu/instructions/fragments.h"

#include "codegen/maths/arithmetic.h"
#include "codegen/maths/narrow_floats.h"

namespace gw::codegen::gpu {

FragmentInstruction::FragmentInstruction(std::string_view own_name, decltype(is_legal) can_run)
    : ProductInstruction({.name = own_name,
                          .warp_threads = 32,
                          .rows = 16,
                          .columns = 8,
                          .words = 8,
                          .unit = 2,
                          .is_legal = can_run}) {}

std::pair<Size, Size> FragmentInstruction::place_of_sum(const std::vector<Size>& lane,
                                                        int number) const {
  return {number / 2 * 8 + lane[0], lane[1] * 2 + number % 2};
}

Val FragmentInstruction::pack(const std::function<Val(int)>& element,
                              const gpu_schedule::Arithmetic& arithmetic) const {
  const Val low = cast(narrow(element(0), *arithmetic.rounds_to), DType::U32);
  const Val high = cast(narrow(element(1), *arithmetic.rounds_to), DType::U32);
  return apply(Fn::Or,
               {low, elementwise("arith.shli", {high, low.builder->integer(DType::U32, 16)})});
}

void FragmentInstruction::multiply(const Step& step, std::span<const Sums> sums) const {
  const Warp& warp = step.warp;
  const int pitch = step.tile.pitch();
  const Size& quad = warp.lane[0];
  const Size& member = warp.lane[1];
  for (size_t matrix = 0; matrix < sums.size(); ++matrix) {
    const Shared& right = step.rights[matrix];
    step.group.builder.loop(0, step.tile.step_words, words, [&](const Size& word) {
      std::vector<LeftFragment> lefts;
      for (int i = 0; i < warp.down; ++i) {
        const Size upper = (warp.first_row + i * rows + quad) * pitch + word + member;
        const Size lower = upper + 8 * pitch;
        lefts.push_back({step.left.get(upper), step.left.get(lower), step.left.get(upper + 4),
                         step.left.get(lower + 4)});
      }
      std::vector<RightFragment> rights;
      for (int i = 0; i < warp.across; ++i) {
        const Size first = (warp.first_column + i * columns + quad) * pitch + word + member;
        rights.push_back({right.get(first), right.get(first + 4)});
      }
      multiply_fragments(step.group, *step.tile.arithmetic.rounds_to, lefts, rights, sums[matrix]);
    });
  }
}

}  // namespace gw::codegen::gpu
