#include "schedule/cpu/tiles.h"

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/weights.h"

namespace gw::cpu {
namespace {

constexpr int most_vectors = 6;
// Enough independent sums to keep two multiply-add units with a latency of four cycles busy.
constexpr double sums_in_flight = 8;
constexpr int unrolled_words = 4;
constexpr int panel_prefetch_bytes = 512;

std::vector<const Instruction*> suiting(const ProductOperands& operands,
                                        const ScheduleContext& context) {
  std::vector<const Instruction*> found;
  std::ranges::copy_if(
      context.instructions, std::back_inserter(found),
      [&](const Instruction* instruction) { return instruction->suits(context.target, operands); });
  return found;
}

// A core makes two loads and two multiply-adds a cycle.
double cycles_for_a_step(const Tile& tile, const Size& columns, const Target& target) {
  const double sums = tile.rows * tile.vectors;
  // Unless a multiply-add can broadcast its own operand, that takes an instruction too.
  const double loads = tile.rows * (target.has("avx512f") ? 1 : 1.25) + tile.vectors;
  // Among equals, a taller tile reads the panel fewer times, and a larger one loads less for each
  // multiply.
  const double efficiency =
      sums / std::max({sums, loads, sums_in_flight}) * (1 - 0.1 / tile.rows - 1.25 / sums);
  // An open number of columns leaves half of its last panel idle, on average.
  const double covered = columns.is_constant() ? likely(round_up(columns, tile.panel_width()))
                                               : likely(columns) + tile.panel_width() / 2.0;
  const Instruction::Facts& facts = tile.instruction->facts;
  return covered / tile.lanes * facts.slots / facts.unit / 2 / efficiency;
}

}  // namespace

std::vector<const Instruction*> instructions_for(std::span<const Products> parts, int64_t segments,
                                                 std::optional<DType> rounds_to,
                                                 const ScheduleContext& context) {
  const DType sums = parts[0].dtype;
  if (sums != DType::I32) {
    const auto is_plain = [&](const Products& part) {
      const std::optional<ConstantWeights> weights = constant_weights(part.rhs, context.storages);
      return weights && weights->are_plain(weights->dtype()) && is_float(weights->dtype()) &&
             byte_width(weights->dtype()) > 1 &&
             std::ssize(weights->codes[0].rows) % (4 * segments) == 0;
    };
    return suiting({.sums = sums,
                    .rounds_to = rounds_to,
                    .are_plain_fours = rounds_to && std::ranges::all_of(parts, is_plain)},
                   context);
  }
  ProductOperands operands{sums, true};
  bool are_constant = true;
  for (const Products& part : parts) {
    const std::optional<ConstantWeights> stored = constant_weights(part.rhs, context.storages);
    are_constant = are_constant && stored;
    for (const Formula& matrix : part.rhs) {
      // Packing at run time doesn't pad each segment to whole words.
      if (matrix.exprs[matrix.values[0]].dtype != DType::I8 || (!stored && segments > 1))
        return suiting({sums}, context);
    }
    if (!stored) continue;
    for (const ConstantView& codes : stored->codes)
      operands.byte_weights.push_back(codes.padded(segments, 4));
  }
  if (!are_constant) operands.byte_weights.clear();
  return suiting(operands, context);
}

std::vector<const Instruction*> float_instructions(const ScheduleContext& context,
                                                   std::optional<DType> rounds_to) {
  return suiting({.sums = DType::F32, .rounds_to = rounds_to}, context);
}

std::vector<Costed<Tile>> tiles(const Instruction& instruction, DType dtype, const Size& columns,
                                int most_rows, const Target& target, int64_t panel_width) {
  const Instruction::Facts& facts = instruction.facts;
  // At a cache line for each vector, the hardware's own prefetching falls behind.
  const bool reads_lines =
      (facts.unit == 1 || is_float(dtype)) && target.vector_bytes >= target.cache_line_bytes;
  std::vector<Costed<Tile>> found;
  for (int vectors = 1; vectors <= most_vectors; ++vectors) {
    // Registers hold the sums, a row of the panel, and one element of the left operand.
    int rows = (target.vector_registers - vectors - 1 - facts.spare_registers) / vectors -
               facts.spare_rows;
    if (facts.is_square) rows -= rows % 2;
    if (rows < 1) break;
    const int strip_width = vectors * target.lanes(dtype);
    if (panel_width % strip_width != 0) continue;
    Tile tile{&instruction,
              dtype,
              target.lanes(dtype),
              vectors,
              std::min(rows, most_rows),
              unrolled_words,
              reads_lines ? panel_prefetch_bytes : 0};
    if (panel_width > 0) tile.strips = static_cast<int>(panel_width / strip_width);
    const double cycles = cycles_for_a_step(tile, columns, target);
    found.insert(std::ranges::upper_bound(found, cycles, {}, &Costed<Tile>::cost), {tile, cycles});
  }
  return found;
}

Tile for_sizes(Tile tile, const Size& rows, double depth) {
  // Beside fewer steps, a call for each tile would show.
  constexpr double least_shared_words = 64;
  if (!rows.is_constant())
    tile.most_shared_rows = tile.rows - (depth / tile.unit() < least_shared_words ? 1 : 0);
  return tile;
}

}  // namespace gw::cpu
