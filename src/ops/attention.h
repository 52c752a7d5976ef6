// The steps of attention, in the form that fusion makes one kernel of, and rotary embeddings.
// Queries, keys and values are [batch, heads, positions, features].
#pragma once

#include <optional>

#include "graph/graph.h"

namespace gw::ops {

// From and to [batch, positions, heads * features].
Value split_heads(Value x, const Size& heads);
Value merge_heads(Value x);

// [batch, heads, queries, keys]. Neighbouring heads share keys if those have fewer. The default
// scale is 1 / sqrt(features).
Value attention_scores(Value queries, Value keys, std::optional<double> scale);
// Limits the scores smoothly to a positive cap. Any other leaves them.
Value soft_cap(Value scores, double cap);
// Minus infinity where the mask, which may be null, is false.
Value masked(Value scores, Value mask);
// A softmax that gives zeros where every score is minus infinity. A NaN comes through.
Value attention_weights(Value scores);
Value attend(Value weights, Value values);

// Turns pairs of the first features by angles, which broadcast against one of each pair. A pair is
// two neighbours if interleaved, and otherwise one of each half.
Value rotate_pairs(Value x, Value cosines, Value sines, bool interleaved);

}  // namespace gw::ops
