// Products of 16-bit floats, in the fragments of NVIDIA's mma.sync.m16n8k16. A warp is 32 threads,
// whatever the subgroup's width. Thread 4 * quad + member holds:
//   of the left 16 x 16, the words `member` and `member + 4` of the rows `quad` and `quad + 8`;
//   of the right 16 x 8, the same words of the column `quad`;
//   of the 16 x 8 sums, the columns 2 * member and 2 * member + 1 of the same two rows.
// A word is two elements that are neighbours along the depth.
#pragma once

#include <array>

#include "codegen/gpu/instructions/instruction.h"

namespace gw::codegen::gpu {

using LeftFragment = std::array<Val, 4>;  // [word][row]
using RightFragment = std::array<Val, 2>;

class FragmentInstruction : public ProductInstruction {
 public:
  FragmentInstruction(std::string_view own_name, decltype(is_legal) can_run);

  Shape lane_extents() const final { return {8, 4}; }
  std::pair<Size, Size> place_of_sum(const std::vector<Size>& lane, int number) const final;
  Val pack(const std::function<Val(int)>& element,
           const gpu_schedule::Arithmetic& arithmetic) const final;
  void multiply(const Step& step, std::span<const Sums> sums) const final;

 private:
  // Adds the product of each left and each right fragment to `sums`, which is [left][right].
  virtual void multiply_fragments(Workgroup& group, DType half, std::span<const LeftFragment> lefts,
                                  std::span<const RightFragment> rights,
                                  const Sums& sums) const = 0;
};

}  // namespace gw::codegen::gpu
