// Schedules of attention.
#include "schedule/cpu/attention.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/tiles.h"

namespace gw::cpu {
namespace {

// So many queries with their sums, and so many keys with their values, stay in the core's cache.
constexpr int64_t fitting_queries = 144;
constexpr int64_t fitting_keys = 128;
// Packing the keys and the values costs as much as so many queries. Rescaling a query's sums for
// another block costs as much as so many keys.
constexpr float queries_for_a_packing = 8;
constexpr double keys_for_a_block = 8;
constexpr int64_t prefetch_keys = 32;
constexpr int bound_vectors = 4;

int64_t sharing_batches(Formula matrix) {
  const Axis& inner = matrix.lane_axis(batch_coordinate);
  bool is_used = false;
  for_each_size(matrix, [&](Size& size) { is_used = is_used || mentions(size, inner.index); });
  return is_used || !inner.extent.is_constant() ? 1 : std::max<int64_t>(inner.extent.constant(), 1);
}

}  // namespace

int64_t heads_together(const AttentionStage& stage) {
  return std::gcd(sharing_batches(stage.keys), sharing_batches(stage.values));
}

Candidates candidates(const AttentionStage& stage, const StageContext& context) {
  const int64_t heads = heads_together(stage);
  const Size queries = heads * stage.score.extent(row_coordinate);
  const Size columns = stage.values.extent(column_coordinate);
  const int64_t batches = likely(floor_div(stage.score.extent(batch_coordinate), heads));
  const double steps =
      2.0 * batches * likely(queries) * likely(stage.score.extent(column_coordinate));

  Candidates found;
  for (const Instruction* instruction : float_instructions(context)) {
    for (const auto& [tile, step] :
         tiles(*instruction, DType::F32, columns.is_constant() ? columns : Size(fitting_keys),
               most_scattered_rows, context.target)) {
      // Which keys are skipped depends on a tile's queries, so blocks are cut between tiles.
      const BlockWork work{.rows = queries,
                           .cell_rows = tile.rows,
                           .likely_rows = likely(queries),
                           .repeats = batches,
                           .panels = 1,
                           .tile_rows = tile.rows,
                           .fitting_rows = fitting_queries,
                           .task_cost = queries_for_a_packing,
                           .prepare_cost = 0};
      const std::vector<Costed<Blocking>> cuts = blockings(work, context);
      std::set<int64_t> seen;
      for (const int64_t keys : {fitting_keys, fitting_keys / 2, fitting_keys * 2, int64_t{1}}) {
        const int64_t block_keys = round_up(keys, tile.panel_width()).constant();
        if (!seen.insert(block_keys).second) continue;
        const double slowdown =
            (1 + keys_for_a_block / keys) * overflow(static_cast<double>(keys) / fitting_keys);
        for (const auto& [blocking, sharing] : cuts) {
          found.push_back(
              {AttentionSchedule{for_sizes(tile, stage.score.extent(row_coordinate),
                                           likely(stage.queries.extent(column_coordinate))),
                                 blocking, block_keys, prefetch_keys, bound_vectors * tile.lanes},
               steps * step * slowdown * sharing});
        }
      }
    }
  }
  return found;
}

}  // namespace gw::cpu
