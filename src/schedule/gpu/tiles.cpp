#include "schedule/gpu/tiles.h"

#include <map>

namespace gw::gpu_schedule {
namespace {

constexpr int most_warps_down = 4;
constexpr int most_sums_per_thread = 64;  // With more, registers would spill.
constexpr int widest_for_any_product = 64;
constexpr int64_t sum_block = 512;

// Whether each warp has whole uses of the instruction, and each thread as many words to fetch.
bool divides_evenly(const Tile& tile) {
  const Instruction& instruction = *tile.instruction;
  const auto is_fetched_evenly = [&](int lines) {
    return tile.threads() % lines == 0 && lines * tile.step_words % tile.threads() == 0;
  };
  return tile.rows % (tile.warps_down * instruction.rows) == 0 &&
         tile.columns % (tile.warps_across * instruction.columns) == 0 &&
         tile.step_words % instruction.words == 0 && is_fetched_evenly(tile.rows) &&
         is_fetched_evenly(tile.columns);
}

// Leaves out tiles that are half idle or that would spill, where there is a smaller one.
bool is_worth_trying(const Tile& tile, const ProductSize& size) {
  const auto fills_half = [&](const Size& columns) {
    return !provably_at_most(columns, tile.columns / 2);
  };
  if (tile.columns > widest_for_any_product && !size.is_attention &&
      std::ranges::none_of(size.columns, fills_half))
    return false;
  return tile.rows == tile.instruction->rows ||
         (!provably_at_most(size.rows, tile.rows / 2) &&
          size.sums_per_thread(tile, tile.rows) <= most_sums_per_thread);
}

// The right operands for which shared memory has room beside the left. Attention also keeps its
// scores there, a factor for each row, and a flag for each thread.
int64_t room_for_rights(const Tile& tile, const ProductSize& size, const Gpu& gpu) {
  int64_t bytes = gpu.shared_bytes;
  if (size.is_attention)
    bytes -= byte_width(DType::F32) * tile.rows * (score_pitch(tile) + 1) + tile.threads();
  const int64_t lines = bytes / tile.pitch() / byte_width(tile.word_type());
  return (lines - tile.rows) / tile.columns;
}

}  // namespace

std::vector<Costed<Tile>> tiles_for(const ProductSize& size, const Instruction& instruction,
                                    const Arithmetic& arithmetic, const Gpu& gpu) {
  std::multimap<double, Tile> by_cost;
  const auto consider = [&](int threads, int rows, int columns, int step_words) {
    const int warps = threads / instruction.warp_threads;
    const int warps_down = std::min({rows / instruction.rows, most_warps_down, warps});
    if (warps_down == 0) return;
    Tile tile{.instruction = &instruction,
              .arithmetic = arithmetic,
              .rows = rows,
              .columns = columns,
              .step_words = step_words,
              .warps_down = warps_down,
              .warps_across = warps / warps_down,
              .longest_plain_sum = longest_plain_sum,
              .sum_block = sum_block};
    if (!divides_evenly(tile) || !is_worth_trying(tile, size)) return;
    tile.right_buffers = static_cast<int>(
        std::min<int64_t>(room_for_rights(tile, size, gpu), size.rights_at_once(columns)));
    if (tile.right_buffers > 0) by_cost.emplace(tile_cost(tile, size), tile);
  };
  for (const int threads : {128, 256}) {
    for (const int rows : {16, 32, 64, 128}) {
      for (const int columns : {32, 64, 128}) {
        for (const int step_words : {16, 32}) consider(threads, rows, columns, step_words);
      }
    }
  }
  std::vector<Costed<Tile>> tiles;
  for (const auto& [cost, tile] : by_cost) tiles.push_back({tile, cost});
  return tiles;
}

}  // namespace gw::gpu_schedule
