// The tile of a product that one workgroup works out. Operands pass through shared memory a step of
// the depth at a time, and the sums stay in registers, laid out as fragments for every type.
#pragma once

#include "codegen/gpu/fragments.h"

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

struct TileShape {
  int rows;
  size_t matrices;  // The most right operands that share a left one.
  DType dtype;      // Of the sums.
  std::optional<DType> half;
};

// As many as the registers hold, but fewer if that fills the device. Each block of rows makes
// `tiles_across` tasks.
int choose_tile_rows(const Gpu& gpu, const Size& rows, const Size& tiles_across, size_t matrices);

class Tile {
 public:
  using Sums = std::vector<SumFragment>;
  using Visit = std::function<void(const Size& row, const Size& column, std::vector<Val> sums)>;

  // Leaves `spare_bytes` of shared memory.
  Tile(Workgroup& group, const TileShape& shape, int64_t spare_bytes = 0);
  int rows() const { return shape_.rows; }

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
    Shared stage;
    std::vector<std::pair<Size, Size>> places;  // Line and word.
    std::vector<Variable> words;
  };

  int unit() const { return shape_.half ? 2 : 1; }
  DType word_type() const { return shape_.half ? DType::U32 : shape_.dtype; }
  Transfer plan_transfer(const Operand& operand, const Shared& stage);
  void fetch(const Transfer& transfer, const Size& first, const Size& depth);
  void multiply_staged(const Operand& left, std::span<const Operand> rights, const Size& depth,
                       std::span<const Sums> sums);
  void step_by_fragments(const Shared& right, const Sums& sums);
  void step_by_elements(std::span<const Sums> sums);

  Workgroup& group_;
  Builder& builder_;
  TileShape shape_;
  // A warp's fragments.
  int down_;
  int across_;
  Size first_row_;
  Size first_column_;
  Size quad_;
  Size member_;
  Shared left_stage_;
  std::vector<Shared> right_stages_;
};

}  // namespace gw::codegen::gpu
