#include "codegen/cpu/attention_few.h"

#include "codegen/cpu/attention_rows.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "fusion/split_attention.h"

namespace gw::codegen {
namespace {

// Lane i is the sum of the lanes of vector i.
Val sum_each(std::vector<Val> vectors) {
  const int lanes = vectors[0].lanes;
  std::vector<int> evens(lanes);
  std::vector<int> odds(lanes);
  for (int lane = 0; lane < lanes; ++lane) odds[lane] = (evens[lane] = 2 * lane) + 1;
  for (size_t count = vectors.size(); count > 1; count /= 2) {
    for (size_t i = 0; i < count; i += 2) {
      vectors[i / 2] = pick_lanes(vectors[i], vectors[i + 1], evens) +
                       pick_lanes(vectors[i], vectors[i + 1], odds);
    }
  }
  return vectors[0];
}

// Over (batch, key, depth).
Formula keys_as_rows(Formula keys) {
  std::swap(keys.coordinates[row_coordinate], keys.coordinates[column_coordinate]);
  return keys;
}

// Reading and multiplying take turns in short steps, so that the next keys arrive meanwhile.
class FewQueries {
 public:
  FewQueries(Frame& frame, const AttentionStage& stage, const cpu::AttentionSchedule& schedule)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        tile_(schedule.tile),
        lanes_{tile_.lanes},
        keys_(keys_as_rows(stage.keys)),
        heads_(heads_together(stage)),
        queries_(heads_ * stage.score.extent(row_coordinate)),
        depth_(stage.queries.extent(column_coordinate)),
        depth_pitch_(round_up(depth_, tile_.lanes)),
        row_tiles_(tile_, exactly(queries_)),
        most_rows_((queries_.is_constant() ? queries_ : heads_ * stage.split.value().most_queries) +
                   row_tiles_.spare_rows()),
        rows_(frame, stage, tile_, most_rows_, depth_pitch_),
        scores_pitch_(schedule.block_keys + tile_.lanes),
        scores_(frame.scratch(DType::F32, most_rows_ * scores_pitch_)),
        packed_keys_(frame.scratch(DType::F32, tile_.lanes * depth_pitch_)),
        packed_values_(frame.scratch(DType::F32, schedule.step_keys * rows_.sums_pitch)) {}

  Size emit() {
    const Size& chunks = stage_.split.value().chunks;
    const Size batches = floor_div(stage_.score.extent(batch_coordinate), heads_);
    const Size keys = stage_.score.extent(column_coordinate);
    const Size chunk_keys = builder_.let(ceil_div(keys, chunks * tile_.lanes)) * tile_.lanes;
    // Lanes past the depth, the columns or the last key must not be slow to multiply, nor NaN.
    fill(packed_keys_, tile_.lanes * depth_pitch_, real(0), tile_.lanes);
    if (rows_.sums_pitch != stage_.values.extent(column_coordinate))
      fill(packed_values_, schedule_.step_keys * rows_.sums_pitch, real(0), tile_.lanes);

    builder_.loop(builder_.first_task(), builder_.end_task(), [&](const Size& task) {
      const std::vector<Size> digits = digits_of(builder_, task, {batches, chunks});
      rows_.start(digits[0] * heads_, {0, queries_});
      rows_.pack_queries();
      const Size first = builder_.let(min(digits[1] * chunk_keys, keys));
      for_each_block(builder_, first, builder_.let(min(first + chunk_keys, keys)),
                     schedule_.block_keys,
                     [&](const Size& start, const Size& count) { attend({start, count}); });
      builder_.when(
          builder_.equal(chunks, 1), [&] { rows_.finish(); },
          [&] { rows_.save_partials(digits[1]); });
    });
    return kept_small(has_few_queries(stage_) * min(queries_, 1)) * batches * chunks;
  }

 private:
  Val real(double value) { return builder_.real(DType::F32, value); }
  Point reading(const Formula& matrix) {
    return rows_.in_batch(matrix).fetching_ahead(row_coordinate, schedule_.prefetch_keys,
                                                 Cache::Second);
  }

  void attend(const Range& keys) {
    for_each_block(builder_, 0, keys.count, tile_.lanes, [&](const Size& key, const Size& count) {
      pack_block(reading(keys_), {keys.first + key, count}, {0, depth_}, packed_keys_, depth_pitch_,
                 tile_.lanes);
      builder_.loop(0, queries_, [&](const Size& row) {
        store(products_with(row), scores_ + (row * scores_pitch_ + key), lanes_);
      });
    });
    builder_.loop(0, queries_, [&](const Size& row) {
      rows_.weigh(row, keys, settle(scores_ + row * scores_pitch_));
    });
    for_each_block(builder_, 0, keys.count, schedule_.step_keys,
                   [&](const Size& key, const Size& count) {
                     const Pointer weights = settle(scores_ + key);
                     builder_.when(has_weight(weights, count),
                                   [&] { add_values({keys.first + key, count}, weights); });
                   });
  }

  // Of one query, with each of the packed keys.
  Val products_with(const Size& row) {
    const Pointer query = settle(rows_.queries + row * depth_pitch_);
    std::vector<Variable> sums(tile_.lanes);
    for (Variable& sum : sums) sum = builder_.variable(zeros(builder_, DType::F32, tile_.lanes));
    builder_.loop(0, depth_pitch_, tile_.lanes, [&](const Size& place) {
      const Val part = load(query + place, lanes_);
      const Pointer keys = pin(packed_keys_ + place);
      for (int key = 0; key < tile_.lanes; ++key)
        sums[key].set(multiply_add(load(keys + key * depth_pitch_, lanes_), part, sums[key].get()));
    });
    std::vector<Val> vectors(sums.size());
    std::ranges::transform(sums, vectors.begin(), &Variable::get);
    return sum_each(std::move(vectors));
  }

  // The values of masked keys aren't read.
  Condition has_weight(const Pointer& weights, const Size& count) {
    if (stage_.score.values.size() == 1) return {true, {}};
    const Variable found = builder_.variable(zeros(builder_, DType::Bool, tile_.lanes));
    builder_.loop(0, queries_, [&](const Size& row) {
      builder_.loop(0, count, tile_.lanes, [&](const Size& key) {
        const Val weight = load(weights + (row * scores_pitch_ + key), lanes_);
        found.set(apply(Fn::Or, {found.get(), compare("une", weight, real(0))}));
      });
    });
    return {{}, any_lane(found.get())};
  }

  void add_values(const Range& keys, const Pointer& weights) {
    const Size columns = stage_.values.extent(column_coordinate);
    const int panel = tile_.panel_width();
    for_each_block(builder_, 0, columns, panel, [&](const Size& column, const Size& count) {
      pack_block(reading(stage_.values), keys, {column, count},
                 packed_values_ + column * schedule_.step_keys, panel, tile_.lanes);
    });
    row_tiles_.for_each(builder_, queries_, [&](const Size&, const Range& tile) {
      row_tiles_.with_height(builder_, tile.count, [&](int height) {
        builder_.loop(0, columns, panel, [&](const Size& column) {
          TileProduct product{.panel = packed_values_ + column * schedule_.step_keys,
                              .depth = {{0, 1}, keys.count},
                              .sums = rows_.sums + (tile.first * rows_.sums_pitch + column),
                              .sums_pitch = rows_.sums_pitch,
                              .adds_to_sums = {true, {}}};
          for (int row = 0; row < height; ++row)
            product.lhs.push_back(weights + (tile.first + row) * scores_pitch_);
          multiply_tile(frame_, tile_, product);
        });
      });
    });
  }

  Frame& frame_;
  Builder& builder_;
  const AttentionStage& stage_;
  const cpu::AttentionSchedule& schedule_;
  const Tile& tile_;
  Lanes lanes_;
  Formula keys_;
  int64_t heads_;
  Size queries_;
  Size depth_;
  Size depth_pitch_;
  RowTiles row_tiles_;
  Size most_rows_;
  AttentionRows rows_;
  int64_t scores_pitch_;
  Pointer scores_;
  Pointer packed_keys_;
  Pointer packed_values_;
};

}  // namespace

Size emit_few_queries(Frame& frame, const AttentionStage& stage,
                      const cpu::AttentionSchedule& schedule) {
  return FewQueries(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
