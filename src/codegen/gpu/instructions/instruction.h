// What stands between a product's tile and the instruction that multiplies. The tile brings a step
// of each operand into shared memory, and the instruction decides which thread holds which sum.
#pragma once

#include "codegen/gpu/workgroup.h"

namespace gw::codegen::gpu {

// One thread's part of the result of one use of an instruction.
using SumFragment = std::vector<Variable>;
// One thread's part of a tile: [down][across].
using Sums = std::vector<SumFragment>;

// The block of a tile that belongs to this thread's warp.
struct Warp {
  Size first_row;
  Size first_column;
  // The uses of the instruction that cover it.
  int down;
  int across;
  std::vector<Size> lane;  // This thread's place in the warp, as digits of `lane_extents`.
};

// One step of the depth, in shared memory. Each operand is [line][word], at the tile's pitch.
struct Step {
  Workgroup& group;
  const gpu_schedule::Tile& tile;
  const Warp& warp;
  const Shared& left;
  std::span<const Shared> rights;
};

class ProductInstruction : public gpu_schedule::Instruction {
 public:
  explicit ProductInstruction(const gpu_schedule::Instruction& facts)
      : gpu_schedule::Instruction(facts) {}
  virtual ~ProductInstruction() = default;

  virtual Shape lane_extents() const = 0;
  // The row and the column of one of a thread's sums, within the result of one use.
  virtual std::pair<Size, Size> place_of_sum(const std::vector<Size>& lane, int number) const = 0;
  // A word of shared memory, from `element(0)` to `element(unit - 1)`.
  virtual Val pack(const std::function<Val(int)>& element,
                   const gpu_schedule::Arithmetic& arithmetic) const = 0;
  // Adds the product with each of the step's first right operands to its sums.
  virtual void multiply(const Step& step, std::span<const Sums> sums) const = 0;
};

}  // namespace gw::codegen::gpu
