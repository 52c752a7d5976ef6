// A mixture of experts, as a loop over those that some token chose. Each gets only its own tokens.
#pragma once

#include <functional>

#include "ops/control.h"

namespace gw::ops {

// Both are [tokens, k]: the experts that each token goes to, and what their results count for.
struct Routes {
  Value experts;
  Value shares;
};

// Gives a row for each of `rows`, and of the same width. `number` is an i64 scalar.
using Expert = std::function<Value(Body&, Value number, Value rows)>;

// `x` is [tokens, width].
Value mix_experts(Value x, const Routes& routes, const Size& count, const Expert& expert,
                  Symbols& symbols);

}  // namespace gw::ops
