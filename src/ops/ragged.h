// Sequences of unlike lengths, packed end to end along a first axis of tokens.
#pragma once

#include "graph/builder.h"
#include "ops/symbols.h"

namespace gw::ops {

class Ragged {
 public:
  // `offsets` holds where each sequence starts, and then where the last ends.
  Ragged(Value offsets, Size tokens, Symbols& symbols);

  // i64[batch]
  Value lengths() const { return ends_ - starts_; }
  // From [tokens, ...] to [batch, longest, ...], with zeros after each sequence. Null stays null.
  Value padded(Value x) const;
  // The way back.
  Value packed(Value x) const;

 private:
  Value starts_;
  Value ends_;
  Size tokens_;
  Size longest_;
};

// These take [batch, positions, ...], and a number for each item of the batch.
// `count` positions from each item's start on.
Value rows_from(Value x, Value starts, const Size& count);
// `capacity` positions, of which those past each item's count are `fill`.
Value first_rows(Value x, Value counts, const Size& capacity, Value fill);

}  // namespace gw::ops
