#include "codegen/cpu/few_rows.h"

#include <array>
#include <numeric>

#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"

namespace gw::codegen {
namespace {

// Sums go in blocks of at most this depth, which keeps their rounding error small.
constexpr int64_t deepest_block = 256;
// The instructions that decode narrow weights fill the core's queues, so that its own loads don't
// run far enough ahead to keep the memory busy. Each line is fetched in two stages.
constexpr std::array<std::pair<int64_t, Cache>, 2> prefetches{
    {{16'384, Cache::Second}, {4096, Cache::Nearest}}};
// Enough independent sums to hide a multiply-add's latency.
constexpr int least_sums = 6;

}  // namespace

void multiply_few_rows(const Tiling& tiling, const Weights& weights, const Size& strip,
                       int64_t depth, std::span<const Pointer> rows, const Pointer& sums,
                       const Size& sums_pitch) {
  constexpr int64_t octet = Weights::octet;
  Builder& builder = *sums.builder;
  const int count = static_cast<int>(rows.size()) * tiling.vectors;
  const int ways = count < least_sums ? 2 : 1;
  const Val zero = zeros(builder, tiling.dtype, tiling.lanes);
  std::vector<Variable> totals(count);
  for (Variable& total : totals) total = builder.variable(zero);

  const int64_t block_depth = std::gcd(weights.block_rows(), deepest_block);
  for_each_block(builder, 0, depth, block_depth, [&](const Size& first, const Size& length) {
    for (const auto& [ahead, into] : prefetches) weights.prefetch_block(strip, first, ahead, into);
    const Weights::Block block = weights.block(strip, first);
    std::vector<Variable> partial(static_cast<size_t>(ways) * count);
    for (Variable& sum : partial) sum = builder.variable(zero);

    const auto add_octet = [&](const Size& k, int64_t steps) {
      const Pointer codes = settle(weights.codes(strip, k));
      for (const auto& [ahead, into] : prefetches)
        weights.prefetch_codes(codes, octet, ahead, into);
      for (int step = 0; step < steps; ++step) {
        for (int v = 0; v < tiling.vectors; ++v) {
          const Val weight = weights.centred(codes, step, v, block);
          for (size_t row = 0; row < rows.size(); ++row) {
            const Variable& sum = partial[step % ways * count + row * tiling.vectors + v];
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
                        : multiply_add(sum, block.scales[i % tiling.vectors], totals[i].get()));
    }
  });
  for (int i = 0; i < count; ++i) {
    store(totals[i].get(),
          sums + (i / tiling.vectors * sums_pitch + i % tiling.vectors * tiling.lanes),
          {tiling.lanes});
  }
}

}  // namespace gw::codegen
