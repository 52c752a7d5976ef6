// The queries of one task of attention, and what each has summed so far by an online softmax.
// Batches that share their keys and values count as one, with the queries of each in turn.
#pragma once

#include "codegen/cpu/tile.h"

namespace gw::codegen {

class AttentionRows {
 public:
  // It has room for `most_rows`, with any that a tile reads past the last.
  AttentionRows(Frame& frame, const AttentionStage& stage, const Tile& tile, const Size& most_rows,
                const Size& query_pitch);

  // `batch` is the first of those that count as one.
  void start(const Size& batch, const Range& rows);
  void pack_queries();
  const Size& count() const { return rows_.count; }

  Point in_batch(const Formula& formula);
  // Here and below, `row` counts from the task's first.
  Point at_query(const Formula& formula, const Size& row);
  // Turns a row's products into weights, and rescales what the row has summed to its new maximum.
  void weigh(const Size& row, const Range& keys, const Pointer& scores);
  void finish();

  // For a stage that is split.
  void save_partials(const Size& chunk);
  void merge_partials();

  const Size sums_pitch;
  const Pointer queries;
  const Pointer sums;    // Of the values, by their weights.
  const Pointer maxima;  // Of the scores.

 private:
  Val real(double value) { return builder_.real(DType::F32, value); }
  // What to subtract from scores with this maximum. Where all are masked, they must stay so.
  Val shift_for(const Val& maximum);
  void finish_row(const Size& row);
  Pointer partial(const Size& row, const Size& chunk);

  Frame& frame_;
  Builder& builder_;
  const AttentionStage& stage_;
  Lanes lanes_;
  int64_t heads_;
  Size head_queries_;
  Size depth_;
  Size query_pitch_;
  Size columns_;
  Pointer totals_;  // Of the weights.
  Size batch_;
  Range rows_;
};

}  // namespace gw::codegen
