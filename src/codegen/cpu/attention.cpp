// Attention in tiles, with an online softmax. A task is a block of queries, which meets the keys a
// block at a time, so scratch memory doesn't grow with either length.
#include <limits>
#include <numeric>

#include "codegen/common/attention.h"
#include "codegen/cpu/attention_codes.h"
#include "codegen/cpu/emitters.h"
#include "codegen/cpu/tile.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/transcendental.h"
#include "schedule/cpu/attention.h"

namespace gw::codegen {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Batches that share their keys and values count as one, with the queries of each in turn.
class AttentionEmitter {
 public:
  AttentionEmitter(Frame& frame, const AttentionStage& stage,
                   const cpu::AttentionSchedule& schedule)
      : frame_(frame),
        builder_(frame.builder),
        stage_(stage),
        schedule_(schedule),
        heads_(cpu::heads_together(stage)),
        head_queries_(stage.score.extent(row_coordinate)),
        queries_(heads_ * head_queries_),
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
        sums_pitch_(round_up(columns_, panel_)),
        scores_pitch_(block_keys_ + panel_),
        packed_queries_(scratch((block_queries_ + row_tiles_.spare_rows()) * depth_)),
        packed_keys_(scratch(block_keys_ * depth_)),
        packed_values_(scratch(block_keys_ * sums_pitch_)),
        scores_(scratch(tile_.rows * scores_pitch_)),
        sums_(scratch((block_queries_ + row_tiles_.spare_rows()) * sums_pitch_)),
        maxima_(scratch(block_queries_)),
        totals_(scratch(block_queries_)),
        query_bounds_(scratch(blocks_.most_cells())) {
    if (schedule.codes)
      codes_.emplace(frame, schedule, block_queries_ + row_tiles_.spare_rows(),
                     columns_.constant());
  }

  Size emit() {
    const Size batches = floor_div(stage_.score.extent(batch_coordinate), heads_);
    builder_.loop(builder_.first_task(), builder_.end_task(), [&](const Size& task) {
      const std::vector<Size> digits = digits_of(builder_, task, {batches, blocks_.count()});
      batch_ = digits[0] * heads_;
      own_tiles_ = blocks_.cells_of(digits[1]);
      const Size first = first_query(own_tiles_.first);
      rows_ = {first, builder_.let(first_query(own_tiles_.end()) - first)};
      emit_task();
    });
    return batches * blocks_.fixed_count();
  }

 private:
  Pointer scratch(const Size& count) { return frame_.scratch(DType::F32, count); }
  Val real(double value) { return builder_.real(DType::F32, value); }
  Point in_batch(const Formula& formula) {
    return frame_.point(formula).at(batch_coordinate, batch_);
  }
  // `row` counts from the task's first.
  Point at_query(const Formula& formula, const Size& row) {
    if (heads_ == 1) return in_batch(formula).at(row_coordinate, rows_.first + row);
    const std::vector<Size> place = digits_of(builder_, rows_.first + row, {heads_, head_queries_});
    return frame_.point(formula)
        .at(batch_coordinate, batch_ + place[0])
        .at(row_coordinate, place[1]);
  }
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
      body(number, {builder_.let(first - rows_.first), count});
    });
  }

  void emit_task() {
    pack_queries();
    const Condition makes_codes =
        codes_ ? builder_.less(schedule_.codes->least_queries, queries_) : Condition{false, {}};
    builder_.when(makes_codes, [&] { codes_->encode_queries(packed_queries_, rows_.count); });
    fill(maxima_, rows_.count, real(-infinity), lanes_.width);
    fill(totals_, rows_.count, real(0), lanes_.width);
    fill(sums_, rows_.count * sums_pitch_, real(0), lanes_.width);
    if (can_skip()) {
      for_each_tile([&](const Size& number, const Range& tile) {
        // The margin covers the rounding of the products and of this bound.
        const Val largest =
            largest_magnitude(packed_queries_ + tile.first * depth_, tile.count * depth_);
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
    builder_.loop(0, rows_.count, [&](const Size& row) { finish_row(row); });
  }

  void pack_queries() {
    const auto pack = [&](const Size& head, const Size& first, const Size& last) {
      pack_block(frame_.point(stage_.queries).at(batch_coordinate, batch_ + head),
                 {first, last - first}, {0, depth_},
                 packed_queries_ + (head * head_queries_ + first - rows_.first) * depth_, depth_,
                 lanes_.width);
    };
    if (heads_ == 1) return pack(0, rows_.first, rows_.end());
    for_each_run(builder_, rows_.first, rows_.end(), head_queries_, pack);
  }

  void pack_keys_and_values(const Range& keys) {
    const Point all_keys =
        in_batch(stage_.keys)
            .fetching_ahead(column_coordinate, schedule_.prefetch_keys, Cache::Second);
    for_each_block(builder_, 0, keys.count, panel_, [&](const Size& key, const Size& count) {
      const Pointer panel = packed_keys_ + key * depth_;
      builder_.when(builder_.less(count, panel_),
                    [&] { fill(panel, depth_ * panel_, real(0), lanes_.width); });
      pack_block(all_keys, {0, depth_}, {keys.first + key, count}, panel, panel_, lanes_.width);
    });
    const Point all_values =
        in_batch(stage_.values)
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
      const Val maximum = load(maxima_ + row);
      const Val reference = select(compare("oeq", maximum, real(-infinity)),
                                   real(std::numeric_limits<float>::lowest()), maximum);
      at_query(stage_.score, row)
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
          score(tile_, floats(settle(packed_queries_ + tile.first * depth_), depth_, depth_,
                              packed_keys_, depth_));
        });
    builder_.loop(0, tile.count, [&](const Size& row) {
      weigh(tile.first + row, keys, settle(scores_ + row * scores_pitch_));
    });
    const auto sum = [&](const Tile& shape, const Operands& operands) {
      multiply(shape, tile, operands, columns_, settle(sums_ + tile.first * sums_pitch_),
               sums_pitch_, true);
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

  // Turns a row's products into weights, and rescales what the row has summed to its new maximum.
  void weigh(const Size& row, const Range& keys, const Pointer& scores) {
    const Val old_maximum = load(maxima_ + row);
    const Variable largest = builder_.variable(splat(old_maximum, lanes_.width));
    at_query(stage_.score, row)
        .sweep(column_coordinate, keys.first, keys.end(), lanes_.width,
               [&](Point& point, const Size& key) {
                 const Pointer place = scores + (key - keys.first);
                 point.anchor_results = {load(place, lanes_)};
                 store(point.value(), place, point.lanes());
                 // A NaN is passed over here, and reaches the row's total through its own weight.
                 largest.set(larger(only_active(point.value(), point.lanes(), real(-infinity)),
                                    largest.get()));
               });
    const Val maximum = reduce_lanes(Fn::Max, largest.get());
    const Val shift = select(compare("oeq", maximum, real(-infinity)), real(0), maximum);

    const Variable total = builder_.variable(zeros(builder_, DType::F32, lanes_.width));
    for_each_vector(
        builder_, 0, keys.count, lanes_.width, [&](const Size& key, const Lanes& lanes) {
          const Val weight = only_active(
              exponential_of_nonpositive(load(scores + key, lanes_) - shift), lanes, real(0));
          store(weight, scores + key, lanes_);
          total.set(total.get() + weight);
        });

    const Val decay = exponential_of_nonpositive(old_maximum - shift);
    store(maximum, maxima_ + row);
    store(multiply_add(load(totals_ + row), decay, reduce_lanes(Fn::Add, total.get())),
          totals_ + row);
    builder_.when(builder_.less(0, keys.first), [&] {
      builder_.loop(0, sums_pitch_, lanes_.width, [&](const Size& column) {
        const Pointer place = sums_ + (row * sums_pitch_ + column);
        store(load(place, lanes_) * decay, place, lanes_);
      });
    });
  }

  void finish_row(const Size& row) {
    const Val total = load(totals_ + row);
    const Val is_zero = is_zero_row(stage_, total);
    const Val scale = real(1) / total;
    at_query(stage_.epilogue, row)
        .sweep(column_coordinate, 0, columns_, lanes_.width, [&](Point& point, const Size& column) {
          point.anchor_results = {
              select(is_zero, real(0), load(sums_ + (row * sums_pitch_ + column), lanes_) * scale)};
          point.store_all();
        });
  }

  Frame& frame_;
  Builder& builder_;
  const AttentionStage& stage_;
  const cpu::AttentionSchedule& schedule_;
  int64_t heads_;
  Size head_queries_;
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
  Size sums_pitch_;
  int64_t scores_pitch_;

  Pointer packed_queries_;
  Pointer packed_keys_;
  Pointer packed_values_;
  Pointer scores_;
  // For each query: its weighted sum of values, its largest score, and its sum of weights.
  Pointer sums_;
  Pointer maxima_;
  Pointer totals_;
  Pointer query_bounds_;  // For each tile.

  std::optional<AttentionCodes> codes_;

  // The current task's.
  Size batch_;
  Range own_tiles_;
  Range rows_;
};

}  // namespace

Size emit(Frame& frame, const AttentionStage& stage, const cpu::AttentionSchedule& schedule) {
  return AttentionEmitter(frame, stage, schedule).emit();
}

}  // namespace gw::codegen
