#include "ops/ragged.h"

#include <utility>

#include "base/error.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {

Ragged::Ragged(Value offsets, Size tokens, Symbols& symbols) : tokens_(std::move(tokens)) {
  if (offsets.rank() != 1) {
    fail("expected a vector of the sequences' offsets, but got {}", to_string(offsets.type()));
  }
  offsets = cast(offsets, DType::I64);
  starts_ = slice(offsets, 0, 0, offsets.size(0) - 1);
  ends_ = slice(offsets, 0, 1, offsets.size(0) - 1);
  longest_ = symbols.read(maximum(reduce(Reduction::Max, lengths(), {0}), 0));
  offsets.graph().require({Requirement::Kind::AtMost, longest_, tokens_});
}

Value Ragged::padded(Value x) const {
  if (!x) return x;
  x.graph().require({Requirement::Kind::Equal, x.size(0), tokens_});
  const Value token = along_axis(starts_, 0, 2) + positions(x.graph(), {1, longest_}, 1);
  return first_rows(take(x, 0, clamp_index(token, tokens_)), lengths(), longest_,
                    scalar_like(x, 0));
}

Value Ragged::packed(Value x) const {
  const Value token = x.graph().add(Iota{tokens_});
  const Value has_ended = less_equal(ends_, along_axis(token, 0, 2));
  const Value item = squeeze(reduce(Reduction::Sum, cast(has_ended, DType::I64), {1}), {1});
  return gather(x, 0, {item, token - take(starts_, 0, item)});
}

Value rows_from(Value x, Value starts, const Size& count) {
  const Shape rows = {x.size(0), count};
  return gather(
      x, 0,
      {positions(x.graph(), rows, 0), along_axis(starts, 0, 2) + positions(x.graph(), rows, 1)});
}

Value first_rows(Value x, Value counts, const Size& capacity, Value fill) {
  const Value rows = pad_axis(x, 1, 0, capacity - x.size(1), fill);
  return select(less(positions(x.graph(), rows.shape(), 1), along_axis(counts, 0, x.rank())), rows,
                fill);
}

}  // namespace gw::ops
