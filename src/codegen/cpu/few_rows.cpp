#include "codegen/cpu/few_rows.h"

#include <numeric>

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {

void multiply_few_rows(const Tile& tile, const cpu::Streaming& streaming, const Weights& weights,
                       const Size& micropanel, int64_t depth, std::span<const Pointer> rows,
                       const Pointer& sums, const Size& sums_pitch) {
  constexpr int64_t octet = Weights::octet;
  Builder& builder = *sums.builder;
  const int vectors = tile.panel_vectors();
  const int count = static_cast<int>(rows.size()) * vectors;
  const int ways = count < streaming.least_sums ? 2 : 1;
  const Val zero = zeros(builder, tile.dtype, tile.lanes);
  std::vector<Variable> totals(count);
  for (Variable& total : totals) total = builder.variable(zero);

  const int64_t block_depth = std::gcd(weights.block_rows(), streaming.block_depth);
  for_each_block(builder, 0, depth, block_depth, [&](const Size& first, const Size& length) {
    weights.prefetch_block(micropanel, first, streaming.prefetches);
    const Weights::Block block = weights.block(micropanel, first);
    std::vector<Variable> partial(static_cast<size_t>(ways) * count);
    for (Variable& sum : partial) sum = builder.variable(zero);

    const auto add_octet = [&](const Size& k, int64_t steps) {
      const Pointer codes = settle(weights.codes(micropanel, k));
      weights.prefetch_codes(codes, octet, streaming.prefetches);
      for (int step = 0; step < steps; ++step) {
        for (int v = 0; v < vectors; ++v) {
          const Val weight = weights.centred(codes, step, v, block);
          for (size_t row = 0; row < rows.size(); ++row) {
            const Variable& sum = partial[step % ways * count + row * vectors + v];
            sum.set(multiply_add(load(rows[row] + (k + step)), weight, sum.get()));
          }
        }
      }
    };
    const Size whole = builder.let(first + floor_div(length, octet) * octet);
    builder.loop(first, whole, octet, [&](const Size& k) { add_octet(k, octet); });
    if (depth % octet != 0) {
      builder.when(builder.equal(first + length, depth), [&] { add_octet(whole, depth % octet); });
    }

    for (int i = 0; i < count; ++i) {
      const Val sum = ways == 1 ? partial[i].get() : partial[i].get() + partial[count + i].get();
      totals[i].set(block.scales.empty()
                        ? totals[i].get() + sum
                        : multiply_add(sum, block.scales[i % vectors], totals[i].get()));
    }
  });
  for (int i = 0; i < count; ++i) {
    store(totals[i].get(), sums + (i / vectors * sums_pitch + i % vectors * tile.lanes),
          {tile.lanes});
  }
}

}  // namespace gw::codegen
