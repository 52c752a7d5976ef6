#include "codegen/cpu/dot_products.h"

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Blocks of so many vectors keep the rounding error small, and their additions overlap.
constexpr int64_t block_vectors = 32;

}  // namespace

DotProducts::DotProducts(Frame& frame, const Formula& right, const Tile& tile, int64_t most_columns)
    : frame_(frame),
      right_(right),
      lanes_(tile.lanes),
      depth_(right.extent(row_coordinate)),
      columns_(right.extent(column_coordinate)),
      packed_(frame.scratch(tile.dtype, most_columns * round_up(depth_, lanes_))) {}

void DotProducts::pack(const Size& batch) const {
  const Point matrix = frame_.point(right_).at(batch_coordinate, batch);
  frame_.builder.loop(0, columns_, [&](const Size& column) {
    const Pointer to = settle(packed_ + column * round_up(depth_, lanes_));
    matrix.at(column_coordinate, column)
        .sweep(row_coordinate, 0, depth_, 1,
               [&](Point& point, const Size& k) { store(cast(point.value(), to.dtype), to + k); });
  });
}

void DotProducts::multiply(const Pointer& row, const Pointer& sums) const {
  Builder& builder = frame_.builder;
  const Val zero = zeros(builder, packed_.dtype, lanes_);
  builder.loop(0, columns_, [&](const Size& column) {
    const Pointer right = settle(packed_ + column * round_up(depth_, lanes_));
    const Variable total = builder.variable(zero);
    const auto add_block = [&](const Size& first, const Size& count) {
      const Variable sum = builder.variable(zero);
      for_each_vector(builder, first, first + count, lanes_, [&](const Size& k, const Lanes& own) {
        const Val next = multiply_add(load(row + k, own), load(right + k, own), sum.get());
        sum.set(only_active(next, own, sum.get()));
      });
      total.set(total.get() + sum.get());
    };
    for_each_block(builder, 0, depth_, block_vectors * lanes_, add_block);
    store(reduce_lanes(Fn::Add, total.get()), sums + column);
  });
}

}  // namespace gw::codegen
