// The operands of attention's two products as 16-bit codes. Each query and each key has a scale of
// its own, so that none can coarsen another. A key's values have one too, which joins its weights.
#pragma once

#include "codegen/cpu/scaled_rows.h"
#include "codegen/cpu/tile.h"

namespace gw::codegen {

class AttentionCodes {
 public:
  AttentionCodes(Frame& frame, const cpu::AttentionSchedule& schedule, const Size& most_queries,
                 int64_t columns);

  // From rows of floats.
  void encode_queries(const Pointer& floats, const Size& count) const;
  // Whether the codes stand for all of these queries.
  Val holds_queries(const Range& rows) const;
  // From panels of floats. Gives whether the codes are within their bound.
  Val encode_keys_and_values(const Pointer& keys, const Pointer& values, const Size& count) const;
  // Those of one row of a tile, whose floats are lost.
  void encode_weights(const Pointer& floats, const Size& count, const Size& row) const;

  // The operands of a tile, for the panel that starts at a key or at a column.
  TileProduct scores(const Size& first_query, int height, const Size& key) const;
  TileProduct sums(int height, const Size& keys, const Size& column) const;

 private:
  void encode_keys(const Pointer& floats, const Pointer& to, const Variable& fails) const;
  void measure_values(const Pointer& floats, const Size& key, const Variable& fails) const;
  Pointer value_panel(const Size& column) const;

  Builder& builder_;
  const cpu::AttentionSchedule::Codes& schedule_;
  const Tile& tile_;
  int64_t depth_;
  int64_t columns_;
  int64_t block_keys_;
  int64_t width_;
  ScaledRows rows_;
  int64_t query_pitch_;
  int64_t weight_pitch_;
  Pointer queries_;
  Pointer keys_;
  Pointer values_;
  Pointer value_scales_;
  Pointer weights_;
};

}  // namespace gw::codegen
