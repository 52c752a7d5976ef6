// Schedules of attention.
#include <algorithm>
#include <set>

#include "fusion/split_attention.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/scaling.h"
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
// Making codes of the keys and the values costs as much as so many queries. Making them of the
// weights costs as much as multiplying so many columns of floats.
constexpr int64_t queries_for_an_encoding = 24;
constexpr double columns_for_a_code = 8;
// That is worth larger blocks, which give each query so much of the core's cache.
constexpr int64_t bytes_for_a_query = 1536;

// A query or a key is one block of whole vectors.
std::optional<Scaling> scaling_of(const AttentionStage& stage, const ScheduleContext& context) {
  const auto suits = [](const Size& size) {
    return size.is_constant() && size.constant() > 0 && size.constant() <= longest_block &&
           size.constant() % block_unit == 0;
  };
  const Size depth = stage.queries.extent(column_coordinate);
  if (!context.rounds_operands || !stage.operand_type || !suits(depth) ||
      !suits(stage.values.extent(column_coordinate)))
    return std::nullopt;
  return Scaling{depth.constant(), 1, depth.constant()};
}

// Few queries have no choice of blocks, and their tiles only sum the values.
Candidates for_few_queries(const AttentionStage& stage, const StageContext& context) {
  constexpr int most_tile_rows = 4;
  constexpr int64_t block_keys = 256;
  constexpr int64_t step_keys = 32;
  const int64_t rows = heads_together(stage) * std::min(likely(stage.score.extent(row_coordinate)),
                                                        stage.split.value().most_queries);
  const double steps = static_cast<double>(rows) * likely(stage.score.extent(column_coordinate));
  Candidates found;
  for (auto [tile, step] :
       tiles(*float_instructions(context).at(0), DType::F32, stage.values.extent(column_coordinate),
             most_tile_rows, context.target)) {
    tile.prefetch_bytes = 0;  // A step's values have only just been written.
    const AttentionSchedule schedule{.tile = tile,
                                     .blocking = {rows, rows},
                                     .block_keys = block_keys,
                                     .prefetch_keys = 2 * prefetch_keys,
                                     .step_keys = step_keys};
    found.push_back({schedule, steps * step});
  }
  return found;
}

}  // namespace

Candidates candidates(const AttentionStage& stage, const StageContext& context) {
  if (stage.split && (stage.split->is_first || has_few_queries(stage) == 1))
    return for_few_queries(stage, context);
  const int64_t heads = heads_together(stage);
  const Size queries = heads * stage.score.extent(row_coordinate);
  const Size columns = stage.values.extent(column_coordinate);
  const int64_t batches = likely(floor_div(stage.score.extent(batch_coordinate), heads));
  const double steps =
      2.0 * batches * likely(queries) * likely(stage.score.extent(column_coordinate));

  Candidates found;
  const std::optional<Scaling> scaling = scaling_of(stage, context);
  for (const Instruction* instruction :
       float_instructions(context, scaling ? std::optional(DType::F16) : std::nullopt)) {
    const bool has_codes = instruction->facts.codes.has_value();
    // Codes take half the room.
    const int64_t roominess = has_codes ? 2 : 1;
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
                           .fitting_rows = has_codes
                                               ? context.target.core_cache_bytes / bytes_for_a_query
                                               : fitting_queries,
                           .task_cost = has_codes ? queries_for_an_encoding : queries_for_a_packing,
                           .prepare_cost = 0};
      const std::vector<Costed<Blocking>> cuts = blockings(work, context);
      std::set<int64_t> seen;
      for (const int64_t keys : {fitting_keys, fitting_keys / 2, fitting_keys * 2, int64_t{1}}) {
        const int64_t block_keys = round_up(keys, tile.panel_width()).constant();
        if (!seen.insert(block_keys).second) continue;
        if (has_codes && keys > longest_block) continue;
        const double slowdown = (1 + keys_for_a_block / keys) *
                                overflow(static_cast<double>(keys) / (fitting_keys * roominess));
        AttentionSchedule schedule{
            .tile = for_sizes(tile, stage.score.extent(row_coordinate),
                              likely(stage.queries.extent(column_coordinate))),
            .block_keys = block_keys,
            .prefetch_keys = prefetch_keys,
            .bound_lanes = bound_vectors * tile.lanes};
        double cycles = steps * step;
        if (has_codes) {
          schedule.codes = {schedule.tile, *scaling, queries_for_an_encoding};
          schedule.tile.instruction = float_instructions(context).at(0);
          schedule.tile.most_shared_rows = tile.rows;
          cycles = (cycles + steps * columns_for_a_code / tile.lanes / 2) *
                   (1 + static_cast<double>(queries_for_an_encoding) /
                            std::min(likely(queries), work.fitting_rows));
        }
        for (const auto& [blocking, sharing] : cuts) {
          schedule.blocking = blocking;
          found.push_back({schedule, cycles * slowdown * sharing});
        }
      }
    }
  }
  return found;
}

}  // namespace gw::cpu
