#include "codegen/cpu/scaled_sums.h"

#include <bit>

#include "codegen/maths/arithmetic.h"

namespace gw::codegen {

ScaledSums::ScaledSums(const cpu::Tile& tile, std::span<const Pointer> rows, const Pointer& panel,
                       const Size& length)
    : tile_(tile),
      form_(tile.instruction->facts.codes.value()),
      rows_(rows),
      panel_(panel),
      length_(length) {}

void ScaledSums::start(std::span<const Variable> sums) const {
  auto sum = sums.begin();
  for (const Pointer& row : rows_) {
    const Val first = form_.right_offset == 0 ? panel_.builder->integer(DType::I32, 0)
                                              : load(BlockTrailer(row + length_).start);
    for (int v = 0; v < tile_.vectors; ++v) (sum++)->set(splat(first, tile_.lanes));
  }
  // A square instruction gives an odd row a partner, whose sums hold half of its own.
  for (; sum != sums.end(); ++sum) sum->set(zeros(*panel_.builder, DType::I32, tile_.lanes));
}

std::vector<Val> ScaledSums::right_scales() const {
  const Pointer first = retyped(panel_ + length_ * tile_.panel_width(), DType::F32);
  std::vector<Val> scales(tile_.vectors);
  for (int v = 0; v < tile_.vectors; ++v) scales[v] = load(first + v * tile_.lanes, {tile_.lanes});
  return scales;
}

void ScaledSums::add_to(const Pointer& totals, const Size& pitch, std::span<const Variable> sums,
                        const std::optional<Pointer>& outliers) const {
  Builder& builder = *totals.builder;
  const std::vector<Val> scales = right_scales();
  std::vector<BlockTrailer> trailers;
  trailers.reserve(rows_.size());
  auto sum = sums.begin();
  for (const Pointer& row : rows_) {
    const Pointer line = totals + std::ssize(trailers) * pitch;
    const Val scale = load(trailers.emplace_back(row + length_).scale);
    for (int v = 0; v < tile_.vectors; ++v) {
      const Pointer place = line + v * tile_.lanes;
      const Val part = cast((sum++)->get(), DType::F32) * scales[v];
      store(multiply_add(part, scale, load(place, {tile_.lanes})), place, {tile_.lanes});
    }
  }

  if (!outliers) return;
  const Val none = builder.integer(DType::I32, 0);
  Val any = none;
  for (const BlockTrailer& trailer : trailers)
    any = apply(Fn::Or, {any, load(trailer.outlier_count)});
  builder.when({{}, compare("ne", any, none)}, [&] {
    Val firsts = splat(none, static_cast<int>(std::bit_ceil(trailers.size())));
    Val counts = firsts;
    for (int row = 0; row < std::ssize(trailers); ++row) {
      firsts = with_lane(firsts, row, load(trailers[row].first_outlier));
      counts = with_lane(counts, row, load(trailers[row].outlier_count));
    }
    builder.loop(0, std::ssize(trailers), [&](const Size& row) {
      const Size first = builder.symbol_for(cast(lane_of(firsts, row), DType::I64));
      const Size count = builder.symbol_for(cast(lane_of(counts, row), DType::I64));
      builder.loop(first, first + count, [&](const Size& number) {
        add_outlier(*outliers + 2 * number, totals + row * pitch);
      });
    });
  });
}

void ScaledSums::add_outlier(const Pointer& entry, const Pointer& totals) const {
  Builder& builder = *totals.builder;
  const auto number = [&](int64_t value) { return builder.integer(DType::I32, value); };
  const int bits = bit_width(form_.right);
  const Size position = builder.symbol_for(cast(load(entry), DType::I64));
  const Val value = load(retyped(entry + 1, DType::F32));
  const Pointer words =
      retyped(panel_, DType::I32) + floor_div(position, tile_.unit()) * tile_.panel_width();
  const Val to_the_top = cast(
      builder.index((tile_.unit() - 1 - floor_mod(position, tile_.unit())) * bits), DType::I32);
  const std::vector<Val> scales = right_scales();
  for (int v = 0; v < tile_.vectors; ++v) {
    const Lanes lanes{tile_.lanes};
    const Val on_top =
        elementwise("arith.shli", {load(words + v * tile_.lanes, lanes), to_the_top});
    const Val code = elementwise(is_signed_integer(form_.right) ? "arith.shrsi" : "arith.shrui",
                                 {on_top, number(32 - bits)});
    const Val weight = cast(code - number(form_.right_offset), DType::F32) * scales[v];
    const Pointer place = totals + v * tile_.lanes;
    store(multiply_add(weight, value, load(place, lanes)), place, lanes);
  }
}

}  // namespace gw::codegen
