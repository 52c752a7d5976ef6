// Attention in tiles, with an online softmax. A task is a block of queries, which meets the keys a
// block at a time, so scratch memory doesn't grow with either length.
#include <limits>
#include <numeric>

#include "codegen/cpu/attention_codes.h"
#include "codegen/cpu/attention_few.h"
#include "codegen/cpu/attention_rows.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/transcendental.h"
#include "fusion/split_attention.h"

namespace gw::codegen {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// For keys that are so few that the rest of their panel is padding.
Tile first_vector_of(Tile tile) {
  tile.idle_vectors = tile.vectors - 1;
  tile.vectors = 1;
  tile.most_shared_rows = tile.rows;
  return tile;
}

class AttentionEmitter {
 public:
  AttentionEmitter(Frame& frame, const AttentionStage& stage,
                   const cpu::AttentionSchedule& schedule)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        heads_(heads_together(stage)),
        queries_(heads_ * stage.score.extent(row_coordinate)),
        keys_(stage.score.extent(column_coordinate)),
        depth_(stage.queries.extent(column_coordinate)),
        columns_(stage.values.extent(column_coordinate)),
        tile_(schedule.tile),
        lanes_{tile_.lanes},
        panel_(tile_.panel_width()),
        tiles_(ceil_div(queries_, tile_.rows)),
        blocks_(frame, tiles_, tile_.rows, schedule.blocking, 1),
        block_queries_(blocks_.rows().most),
        block_keys_(schedule.block_keys),
        row_tiles_(tile_, exactly(queries_)),
        rows_(frame, stage, tile_, block_queries_ + row_tiles_.spare_rows(), depth_),
        scores_pitch_(block_keys_ + panel_),
        packed_keys_(scratch(block_keys_ * depth_)),
        packed_values_(scratch(block_keys_ * rows_.sums_pitch)),
        scores_(scratch(tile_.rows * scores_pitch_)),
        query_bounds_(scratch(blocks_.most_cells())) {
    if (schedule.codes)
      codes_.emplace(frame, schedule, block_queries_ + row_tiles_.spare_rows(),
                     columns_.constant());
  }

  Size emit() {
    const Size batches = floor_div(stage_.score.extent(batch_coordinate), heads_);
    builder_.loop(builder_.first_task(), builder_.end_task(), [&](const Size& task) {
      const std::vector<Size> digits = digits_of(builder_, task, {batches, blocks_.count()});
      own_tiles_ = blocks_.cells_of(digits[1]);
      first_row_ = first_query(own_tiles_.first);
      rows_.start(digits[0] * heads_,
                  {first_row_, builder_.let(first_query(own_tiles_.end()) - first_row_)});
      builder_.when(
          stage_.split ? builder_.equal(has_few_queries(stage_), 1) : Condition{false, {}},
          [&] { rows_.merge_partials(); }, [&] { meet_all_keys(); });
      rows_.finish();
    });
    Size tasks = batches * blocks_.fixed_count();
    if (!stage_.split) return tasks;
    // The first launch finishes a single chunk itself.
    return tasks * kept_small(min(1 - has_few_queries(stage_) + stage_.split->chunks - 1, 1));
  }

 private:
  Pointer scratch(const Size& count) { return frame_.scratch(DType::F32, count); }
  Val real(double value) { return builder_.real(DType::F32, value); }
  bool can_skip() const { return stage_.score.values.size() > 1; }

  // A tile's queries decide which keys it skips, so they mustn't depend on the blocks.
  Size first_query(const Size& tile) {
    return builder_.let(row_tiles_.spare_rows() > 0 ? min(tile * tile_.rows, queries_)
                                                    : start_of_part(tile, tiles_, queries_));
  }
  void for_each_tile(const std::function<void(const Size& number, const Range& rows)>& body) {
    builder_.loop(0, own_tiles_.count, [&](const Size& number) {
      const Size first = first_query(own_tiles_.first + number);
      const Size count = builder_.is_multiple(queries_, tile_.rows)
                             ? Size(tile_.rows)
                             : builder_.let(first_query(own_tiles_.first + number + 1) - first);
      body(number, {builder_.let(first - first_row_), count});
    });
  }

  void meet_all_keys() {
    rows_.pack_queries();
    const Condition makes_codes =
        codes_ ? builder_.less(schedule_.codes->least_queries, queries_) : Condition{false, {}};
    builder_.when(makes_codes, [&] { codes_->encode_queries(rows_.queries, rows_.count()); });
    if (can_skip()) {
      for_each_tile([&](const Size& number, const Range& tile) {
        // The margin covers the rounding of the products and of this bound.
        const Val largest =
            largest_magnitude(rows_.queries + tile.first * depth_, tile.count * depth_);
        store(largest * cast(builder_.index(2 * depth_), DType::F32), query_bounds_ + number);
      });
    }

    for_each_block(builder_, 0, keys_, block_keys_, [&](const Size& first, const Size& count) {
      const Range keys{first, count};
      pack_keys_and_values(keys);
      Variable holds_keys;
      if (makes_codes.known != false)
        holds_keys = builder_.variable(builder_.integer(DType::Bool, 0));
      builder_.when(makes_codes, [&] {
        holds_keys.set(codes_->encode_keys_and_values(packed_keys_, packed_values_, count));
      });
      Val key_bound;
      if (can_skip()) key_bound = largest_magnitude(packed_keys_, round_up(count, panel_) * depth_);
      for_each_tile([&](const Size& number, const Range& tile) {
        const Size visible =
            can_skip() ? visible_keys(tile, keys, load(query_bounds_ + number) * key_bound) : count;
        builder_.when(builder_.less(0, visible), [&] {
          Condition takes_codes{false, {}};
          if (makes_codes.known != false)
            takes_codes = {{}, apply(Fn::And, {holds_keys.get(), codes_->holds_queries(tile)})};
          attend(tile, {first, visible}, takes_codes);
        });
      });
    });
  }

  void pack_keys_and_values(const Range& keys) {
    const Point all_keys =
        rows_.in_batch(stage_.keys)
            .fetching_ahead(column_coordinate, schedule_.prefetch_keys, Cache::Second);
    for_each_block(builder_, 0, keys.count, panel_, [&](const Size& key, const Size& count) {
      const Pointer panel = packed_keys_ + key * depth_;
      builder_.when(builder_.less(count, panel_),
                    [&] { fill(panel, depth_ * panel_, real(0), lanes_.width); });
      pack_block(all_keys, {0, depth_}, {keys.first + key, count}, panel, panel_, lanes_.width);
    });
    const Point all_values =
        rows_.in_batch(stage_.values)
            .fetching_ahead(row_coordinate, schedule_.prefetch_keys, Cache::Second);
    for_each_block(builder_, 0, columns_, panel_, [&](const Size& column, const Size& count) {
      pack_block(all_values, keys, {column, count}, packed_values_ + column * block_keys_, panel_,
                 lanes_.width);
    });
  }

  // NaN if there is one: as integers, magnitudes keep their order, and NaN is above them all.
  Val largest_magnitude(const Pointer& start, const Size& count) {
    const int width = schedule_.bound_lanes;
    const Variable largest = builder_.variable(zeros(builder_, DType::I32, width));
    for_each_vector(builder_, 0, count, width, [&](const Size& position, const Lanes& lanes) {
      const Val magnitude = apply(Fn::Abs, {load(start + position, lanes)});
      largest.set(apply(Fn::Max, {convert("arith.bitcast", magnitude, DType::I32), largest.get()}));
    });
    return convert("arith.bitcast", reduce_lanes(Fn::Max, largest.get()), DType::F32);
  }

  // Whether any of the keys could get a weight above 0 from one of the tile's queries.
  Val any_visible(const Range& tile, const Range& keys, const Val& bound) {
    const Variable visible = builder_.variable(zeros(builder_, DType::Bool, lanes_.width));
    builder_.loop(tile.first, tile.end(), [&](const Size& row) {
      // Twice the distance that gives a weight of 0, so that rounding here can't matter.
      const Val maximum = load(rows_.maxima + row);
      const Val reference = select(compare("oeq", maximum, real(-infinity)),
                                   real(std::numeric_limits<float>::lowest()), maximum);
      rows_.at_query(stage_.score, row)
          .sweep(column_coordinate, keys.first, keys.end(), lanes_.width,
                 [&](Point& point, const Size&) {
                   point.anchor_results = {bound};
                   const Val counts =
                       compare("uge", point.value(stage_.score.values[1]) - reference,
                               real(2 * least_exponent));
                   visible.set(apply(
                       Fn::Or, {visible.get(), only_active(counts, point.lanes(),
                                                           builder_.integer(DType::Bool, 0))}));
                 });
    });
    return reduce_lanes(Fn::Or, visible.get());
  }

  // How many of a block's keys remain when the masked panels at its end are dropped.
  Size visible_keys(const Range& tile, const Range& keys, const Val& bound) {
    const Variable visible = builder_.variable(builder_.index(0));
    const Size panels = builder_.let(ceil_div(keys.count, panel_));
    builder_.loop(0, panels, [&](const Size& from_end) {
      builder_.when({{}, compare("eq", visible.get(), builder_.index(0))}, [&] {
        const Size first = builder_.let((panels - 1 - from_end) * panel_);
        const Size count = builder_.is_multiple(keys.count, panel_)
                               ? Size(panel_)
                               : builder_.let(min(panel_, keys.count - first));
        const Val found = any_visible(tile, {keys.first + first, count}, bound);
        visible.set(select(found, builder_.index(first + count), builder_.index(0)));
      });
    });
    return builder_.symbol_for(visible.get(), std::gcd(builder_.known_divisor(keys.count), panel_));
  }

  using Operands = std::function<TileProduct(int height, const Size& column)>;

  Operands floats(const Pointer& lhs, const Size& lhs_pitch, const Size& depth,
                  const Pointer& panels, const Size& panel_depth) {
    return [=](int height, const Size& column) {
      TileProduct product{.panel = panels + column * panel_depth, .depth = {{0, 1}, depth}};
      for (int row = 0; row < height; ++row) product.lhs.push_back(lhs + row * lhs_pitch);
      return product;
    };
  }

  // Multiplies a tile's rows by the panels that cover `columns`.
  void multiply(const Tile& shape, const Range& tile, const Operands& operands, const Size& columns,
                const Pointer& sums, const Size& sums_pitch, bool adds_to_sums) {
    row_tiles_.with_height(builder_, tile.count, [&](int height) {
      builder_.loop(0, columns, panel_, [&](const Size& column) {
        TileProduct product = operands(height, column);
        product.sums = sums + column;
        product.sums_pitch = sums_pitch;
        product.adds_to_sums = {adds_to_sums, {}};
        multiply_tile(frame_, shape, product);
      });
    });
  }

  void attend(const Range& tile, const Range& keys, const Condition& takes_codes) {
    const auto score = [&](const Tile& shape, const Operands& operands) {
      multiply(shape, tile, operands, keys.count, scores_, scores_pitch_, false);
    };
    builder_.when(
        takes_codes,
        [&] {
          score(schedule_.codes->tile, [&](int height, const Size& key) {
            return codes_->scores(tile.first, height, key);
          });
        },
        [&] {
          const Operands operands = floats(settle(rows_.queries + tile.first * depth_), depth_,
                                           depth_, packed_keys_, depth_);
          builder_.when(
              tile_.vectors > 1 ? builder_.less(keys_, tile_.lanes + 1) : Condition{false, {}},
              [&] { score(first_vector_of(tile_), operands); }, [&] { score(tile_, operands); });
        });
    builder_.loop(0, tile.count, [&](const Size& row) {
      rows_.weigh(tile.first + row, keys, settle(scores_ + row * scores_pitch_));
    });
    const auto sum = [&](const Tile& shape, const Operands& operands) {
      multiply(shape, tile, operands, columns_, settle(rows_.sums + tile.first * rows_.sums_pitch),
               rows_.sums_pitch, true);
    };
    builder_.when(
        takes_codes,
        [&] {
          builder_.loop(0, tile.count, [&](const Size& row) {
            codes_->encode_weights(settle(scores_ + row * scores_pitch_), keys.count, row);
          });
          sum(schedule_.codes->tile, [&](int height, const Size& column) {
            return codes_->sums(height, keys.count, column);
          });
        },
        [&] {
          sum(tile_, floats(scores_, scores_pitch_, keys.count, packed_values_, block_keys_));
        });
  }

  Frame& frame_;
  Builder& builder_;
  const AttentionStage& stage_;
  const cpu::AttentionSchedule& schedule_;
  int64_t heads_;
  Size queries_;
  Size keys_;
  Size depth_;
  Size columns_;
  const Tile& tile_;
  Lanes lanes_;
  int64_t panel_;
  Size tiles_;
  Blocks blocks_;
  Size block_queries_;
  int64_t block_keys_;
  RowTiles row_tiles_;
  AttentionRows rows_;
  int64_t scores_pitch_;

  Pointer packed_keys_;
  Pointer packed_values_;
  Pointer scores_;
  Pointer query_bounds_;  // For each tile.

  std::optional<AttentionCodes> codes_;

  // The current task's.
  Range own_tiles_;
  Size first_row_;
};

}  // namespace

Size emit(Frame& frame, const AttentionStage& stage, const cpu::AttentionSchedule& schedule) {
  if (stage.split && stage.split->is_first) return emit_few_queries(frame, stage, schedule);
  return AttentionEmitter(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
