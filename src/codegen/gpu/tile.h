// The tile of a product that one workgroup works out. Operands pass through shared memory a step of
// the depth at a time, and the sums stay in registers, where the instruction puts them.
#pragma once

#include "codegen/gpu/instructions/instruction.h"

namespace gw::codegen::gpu {

// The rows or the columns of a tile. They may reach past the matrix, which has `total`.
struct Lines {
  Size first;
  int count;
  Size total;
  bool all_exist;

  // A line of the matrix: this one, or the last.
  Size clamp(Builder& builder, const Size& line) const {
    return builder.let(all_exist ? line : min(line, total - 1));
  }
  Condition exists(Builder& builder, const Size& line) const {
    return all_exist ? Condition{true, {}} : builder.less(line, total);
  }
};
// Those of a tile that starts at a multiple of `count`, within the matrix.
inline Lines lines_from(const Builder& builder, const Size& first, int count, const Size& total) {
  return {first, count, total, builder.is_multiple(total, count)};
}

struct Operand {
  Lines lines;
  bool runs_along_depth;  // Which way neighbouring threads should read.
  // It is asked only for elements that exist.
  std::function<Val(const Size& line, const Size& depth)> at;
};

class Tile {
 public:
  using Visit = std::function<void(const Size& row, const Size& column, std::vector<Val> sums)>;

  Tile(Workgroup& group, const gpu_schedule::Tile& schedule);

  std::vector<Sums> zeros(size_t matrices);
  // Adds the product with each right operand to its sums.
  void multiply(const Operand& left, std::span<const Operand> rights, const Size& depth,
                std::span<const Sums> sums);
  void scale_rows(const Sums& sums, const Shared& factors);

  // Visits this thread's sums, by their place in the tile.
  void for_each(std::span<const Sums> sums, const Visit& visit);
  // Visits those that lie in the matrix, by their place there.
  void for_each_inside(std::span<const Sums> sums, const Lines& rows, const Lines& columns,
                       const Visit& visit);

 private:
  // The words of one operand that this thread brings from the device's memory to shared memory.
  struct Transfer {
    const Operand* operand;
    Shared buffer;
    std::vector<std::pair<Size, Size>> places;  // Line and word.
    std::vector<Variable> words;
  };

  Transfer plan_transfer(const Operand& operand, const Shared& buffer);
  void fetch(const Transfer& transfer, const Size& first, const Size& depth);
  void multiply_buffered(const Operand& left, std::span<const Operand> rights, const Size& depth,
                         std::span<const Sums> sums);
  // The place in the tile of one of this thread's sums.
  std::pair<Size, Size> place_of_sum(const Size& down, const Size& across, int number) const;

  Workgroup& group_;
  Builder& builder_;
  const gpu_schedule::Tile& schedule_;
  const ProductInstruction& instruction_;
  DType dtype_;  // Of the sums.
  int fragment_sums_;
  Warp warp_;
  Shared left_buffer_;
  std::vector<Shared> right_buffers_;
};

}  // namespace gw::codegen::gpu
