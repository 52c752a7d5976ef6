#include "import/onnx/operators/transformers/heads.h"

#include "base/error.h"
#include "ops/attention.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {

Value by_heads(OnnxNode& node, Value x, std::string_view heads) {
  node.ignore(heads);
  return x.rank() == 4 ? x : ops::split_heads(x, node.integer(heads));
}

Value for_each_item(Value vector) { return ops::along_axis(cast(vector, DType::I64), 0, 4); }

Value query_positions(Value scores) { return ops::positions(scores.graph(), scores.shape(), 2); }

Value key_positions(Value scores) { return ops::positions(scores.graph(), scores.shape(), 3); }

std::optional<double> nonzero_scale(OnnxNode& node) {
  const double scale = node.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

Value plus_bias(Value scores, Value bias) {
  return bias ? scores + broadcast_to(cast(bias, scores.dtype()), scores.shape()) : scores;
}

Value padded_keys(Value mask, const Size& keys, double fill) {
  if (mask.size(-1) == keys) return mask;
  mask.graph().require({Requirement::Kind::AtMost, mask.size(-1), keys});
  return ops::pad_axis(mask, mask.rank() - 1, 0, keys - mask.size(-1), scalar_like(mask, fill));
}

Value after_past(Value past, Value fresh) { return past ? concat({past, fresh}, 2) : fresh; }

Value written(Value cache, Value fresh, Value start, Value count) {
  const Value offset = query_positions(cache) - start;
  const Value index = ops::clamp_index(offset, fresh.size(2));
  const Value is_fresh =
      ops::both_if_any(ops::equal(offset, index), count ? ops::less(offset, count) : Value());
  return ops::select(is_fresh, broadcast_to(rows_at(fresh, index), cache.shape()), cache);
}

Value scattered(Value cache, Value fresh, Value start) {
  const Shape rows = {cache.size(0), cache.size(1), fresh.size(2)};
  const auto along = [&](int axis) { return ops::positions(cache.graph(), rows, axis); };
  return ops::scatter(cache, 0, {along(0), along(1), along(2) + ops::squeeze(start, {3})}, fresh);
}

Value rows_at(Value cache, Value places) {
  const Shape heads = {cache.size(0), cache.size(1), 1};
  return ops::gather(cache, 0,
                     {ops::positions(cache.graph(), heads, 0),
                      ops::positions(cache.graph(), heads, 1), ops::squeeze(places, {3})});
}

Value rotated(Value x, Value cosines, Value sines, Value positions, bool interleaved) {
  if (cosines.rank() != 2 || sines.rank() != 2 || positions.rank() != 2) {
    fail("expected tables and positions of rank 2, but got {}, {} and {}",
         to_string(cosines.type()), to_string(sines.type()), to_string(positions.type()));
  }
  const auto rows = [&](Value table) {
    return ops::unsqueeze(ops::take(table, 0, positions), {1});
  };
  return ops::rotate_pairs(x, rows(cosines), rows(sines), interleaved);
}

}  // namespace gw::onnx
