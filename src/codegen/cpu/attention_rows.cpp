#include "codegen/cpu/attention_rows.h"

#include <limits>

#include "codegen/common/attention.h"
#include "codegen/ir/loops.h"
#include "codegen/maths/arithmetic.h"
#include "codegen/maths/transcendental.h"
#include "fusion/split_attention.h"

namespace gw::codegen {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

AttentionRows::AttentionRows(Frame& frame, const AttentionStage& stage, const Tile& tile,
                             const Size& most_rows, const Size& query_pitch)
    : sums_pitch(round_up(stage.values.extent(column_coordinate), tile.panel_width())),
      queries(frame.scratch(DType::F32, most_rows * query_pitch)),
      sums(frame.scratch(DType::F32, most_rows * sums_pitch)),
      maxima(frame.scratch(DType::F32, most_rows)),
      frame_(frame),
      builder_(frame.builder),
      stage_(stage),
      lanes_{tile.lanes},
      heads_(heads_together(stage)),
      head_queries_(stage.score.extent(row_coordinate)),
      depth_(stage.queries.extent(column_coordinate)),
      query_pitch_(query_pitch),
      columns_(stage.values.extent(column_coordinate)),
      totals_(frame.scratch(DType::F32, most_rows)) {}

void AttentionRows::start(const Size& batch, const Range& rows) {
  batch_ = batch;
  rows_ = rows;
  fill(maxima, rows_.count, real(-infinity), lanes_.width);
  fill(totals_, rows_.count, real(0), lanes_.width);
  fill(sums, rows_.count * sums_pitch, real(0), lanes_.width);
}

void AttentionRows::pack_queries() {
  if (query_pitch_ != depth_) fill(queries, rows_.count * query_pitch_, real(0), lanes_.width);
  const auto pack = [&](const Size& head, const Size& first, const Size& last) {
    pack_block(frame_.point(stage_.queries).at(batch_coordinate, batch_ + head),
               {first, last - first}, {0, depth_},
               queries + (head * head_queries_ + first - rows_.first) * query_pitch_, query_pitch_,
               lanes_.width);
  };
  if (heads_ == 1) return pack(0, rows_.first, rows_.end());
  for_each_run(builder_, rows_.first, rows_.end(), head_queries_, pack);
}

Point AttentionRows::in_batch(const Formula& formula) {
  return frame_.point(formula).at(batch_coordinate, batch_);
}

Point AttentionRows::at_query(const Formula& formula, const Size& row) {
  if (heads_ == 1) return in_batch(formula).at(row_coordinate, rows_.first + row);
  const std::vector<Size> place = digits_of(builder_, rows_.first + row, {heads_, head_queries_});
  return frame_.point(formula).at(batch_coordinate, batch_ + place[0]).at(row_coordinate, place[1]);
}

Val AttentionRows::shift_for(const Val& maximum) {
  return select(compare("oeq", maximum, real(-infinity)), real(0), maximum);
}

void AttentionRows::weigh(const Size& row, const Range& keys, const Pointer& scores) {
  const Val old_maximum = load(maxima + row);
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
  const Val shift = shift_for(maximum);

  const Variable total = builder_.variable(zeros(builder_, DType::F32, lanes_.width));
  for_each_vector(builder_, 0, keys.count, lanes_.width, [&](const Size& key, const Lanes& lanes) {
    const Val weight =
        only_active(exponential_of_nonpositive(load(scores + key, lanes_) - shift), lanes, real(0));
    store(weight, scores + key, lanes_);
    total.set(total.get() + weight);
  });

  const Val decay = exponential_of_nonpositive(old_maximum - shift);
  store(maximum, maxima + row);
  store(multiply_add(load(totals_ + row), decay, reduce_lanes(Fn::Add, total.get())),
        totals_ + row);
  builder_.when(builder_.less(0, keys.first), [&] {
    builder_.loop(0, sums_pitch, lanes_.width, [&](const Size& column) {
      const Pointer place = sums + (row * sums_pitch + column);
      store(load(place, lanes_) * decay, place, lanes_);
    });
  });
}

void AttentionRows::finish_row(const Size& row) {
  const Val total = load(totals_ + row);
  const Val is_zero = is_zero_row(stage_, total);
  const Val scale = real(1) / total;
  at_query(stage_.epilogue, row)
      .sweep(column_coordinate, 0, columns_, lanes_.width, [&](Point& point, const Size& column) {
        point.anchor_results = {
            select(is_zero, real(0), load(sums + (row * sums_pitch + column), lanes_) * scale)};
        point.store_all();
      });
}

void AttentionRows::finish() {
  builder_.loop(0, rows_.count, [&](const Size& row) { finish_row(row); });
}

Pointer AttentionRows::partial(const Size& row, const Size& chunk) {
  const AttentionStage::Split& split = stage_.split.value();
  const Size query = builder_.let(batch_ * head_queries_ + rows_.first + row);
  return settle(frame_.buffer(split.partials) +
                (query * split.chunks + chunk) * partial_length(stage_));
}

void AttentionRows::save_partials(const Size& chunk) {
  builder_.loop(0, rows_.count, [&](const Size& row) {
    const Pointer to = partial(row, chunk);
    for_each_vector(builder_, 0, columns_, lanes_.width,
                    [&](const Size& column, const Lanes& lanes) {
                      store(load(sums + (row * sums_pitch + column), lanes_), to + column, lanes);
                    });
    store(load(maxima + row), to + columns_);
    store(load(totals_ + row), to + (columns_ + 1));
  });
}

void AttentionRows::merge_partials() {
  const Size& chunks = stage_.split.value().chunks;
  builder_.loop(0, rows_.count, [&](const Size& row) {
    const Variable largest = builder_.variable(real(-infinity));
    builder_.loop(0, chunks, [&](const Size& chunk) {
      largest.set(larger(load(partial(row, chunk) + columns_), largest.get()));
    });
    const Val shift = shift_for(largest.get());
    builder_.loop(0, chunks, [&](const Size& chunk) {
      const Pointer from = partial(row, chunk);
      const Val weight = exponential_of_nonpositive(load(from + columns_) - shift);
      store(multiply_add(load(from + (columns_ + 1)), weight, load(totals_ + row)), totals_ + row);
      // A chunk of masked keys adds nothing, whatever their values are.
      builder_.when({{}, compare("une", weight, real(0))}, [&] {
        for_each_vector(
            builder_, 0, columns_, lanes_.width, [&](const Size& column, const Lanes& lanes) {
              const Pointer place = sums + (row * sums_pitch + column);
              store(multiply_add(load(from + column, lanes), weight, load(place, lanes_)), place,
                    lanes_);
            });
      });
    });
  });
}

}  // namespace gw::codegen
