// What the attention operators share. Queries, keys, values and caches are [batch, heads,
// positions, features], and scores are [batch, heads, queries, keys].
#pragma once

#include <optional>
#include <string_view>

#include "import/onnx/node.h"

namespace gw::onnx {

// From that layout, or from rank 3 by the attribute `heads`.
Value by_heads(OnnxNode& node, Value x, std::string_view heads);
// A vector as i64, to broadcast over the scores of each item of the batch.
Value for_each_item(Value vector);
Value query_positions(Value scores);
Value key_positions(Value scores);

// The attribute "scale", of which 0 asks for the default.
std::optional<double> nonzero_scale(OnnxNode& node);
// The bias may be null.
Value plus_bias(Value scores, Value bias);
// Fills up the last axis of a mask or a bias.
Value padded_keys(Value mask, const Size& keys, double fill);

// The past may be null.
Value after_past(Value past, Value fresh);
// The cache with fresh rows from `start` on: all, or else `count`. Both are for each item.
Value written(Value cache, Value fresh, Value start, Value count = {});
// The same for all the fresh rows, which must fit, in the form that can be done in place.
Value scattered(Value cache, Value fresh, Value start);
// The rows of a cache at `places`, which is [batch or 1, 1, positions, 1].
Value rows_at(Value cache, Value places);

// Rotates by the rows of two tables at `positions`, which is [batch or 1, positions].
Value rotated(Value x, Value cosines, Value sines, Value positions, bool interleaved);

}  // namespace gw::onnx
