// Schedules for a block of rows times some right operands, which matmuls and convolutions share.
#pragma once

#include "schedule/cpu/candidates.h"
#include "schedule/cpu/weights.h"

namespace gw::cpu {

// For a product that streams so many bytes of weights.
Prefetches streaming_prefetches(double bytes, const Target& target);

// The depth as the left operand lies in memory: in equal segments, each of them contiguous.
struct DepthShape {
  int64_t segments;
  Size length;
};
// A convolution's taps are one segment where they lie side by side: along the last axis, and along
// earlier ones while the window spans the whole of those after them.
DepthShape depth_of(const ConvStage& stage);

class ProductChoices {
 public:
  ProductChoices(const Products& products, DepthShape depth, int64_t groups,
                 const StageContext& context, std::optional<Scaling> scaling = {});

  // The ways to block the depth and to group the panels for a tile, each with how much
  // slower than the tile alone it is. There are equally many for any tile and any products, so some
  // may be equal.
  std::vector<Costed<ProductSchedule>> with(const Tile& tile) const;

  RightOperand right(const Instruction& instruction) const;
  // What a task costs beside its rows, counted in rows.
  float task_cost(const Instruction& instruction) const;
  // Of one group.
  const Size& columns() const { return columns_; }
  int64_t matrices() const { return std::ssize(products_.rhs); }
  double likely_depth() const;
  // Of a weight, as the file holds it for this instruction.
  double weight_bytes(const Instruction& instruction) const;

 private:
  void block_depth(ProductSchedule& schedule, int64_t words) const;
  bool suits_single_panels() const;
  bool is_worth_streaming(const Size& rows) const;
  bool adds_lines(const Tile& tile) const;
  bool stays_in_cache(const Tile& tile) const;

  const Products& products_;
  DepthShape depth_;
  int64_t groups_;
  Size columns_;
  const Target& target_;
  std::optional<ConstantWeights> weights_;
  int rows_together_ = 1;
  std::optional<Scaling> scaling_;
  bool is_by_lines_;
};

// What tells a tile's schedules apart.
inline std::array<int64_t, 3> blocks_of(const ProductSchedule& schedule) {
  return {schedule.block_segments, schedule.block_length, schedule.group_panels};
}

// The cycles to evaluate an element of a formula into a packed block.
double cycles_to_pack(const Formula& formula, const Target& target);

}  // namespace gw::cpu
