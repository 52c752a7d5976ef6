// Linear attention: a loop over time in which each head keeps one matrix in place of its past keys
// and values.
#pragma once

#include <cstdint>

#include "ops/symbols.h"

namespace gw::ops {

// All but the state are [batch, time, heads, features]. Neighbouring heads of the state share
// queries or keys that have fewer heads, and neighbouring queries share a state that has fewer.
struct LinearAttention {
  Value queries;
  Value keys;
  Value values;
  Value decay;  // A logarithm for each head or each feature of a key, or null.
  Value rate;   // How far the state moves to each value, by the delta rule. Null just adds it.
  Value state;  // [batch, heads, key features, value features]

  // What else to keep of each step: the value that was written, or the state after it.
  enum class Trace : uint8_t { Nothing, Updates, States };
  Trace trace = Trace::Nothing;
};

struct Attended {
  Value outputs;
  Value state;
  Value trace;  // [batch, time, ...], or null.
};

Attended linear_attention(LinearAttention layer, Symbols& symbols);

}  // namespace gw::ops
