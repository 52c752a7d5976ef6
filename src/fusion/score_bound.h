// Interval arithmetic on an attention's score function, which shows at run time what is masked.
#pragma once

#include <optional>

#include "fusion/formula.h"

namespace gw {

// Adds an expression that is at least `score` (or NaN) for every product whose magnitude is at most
// AnchorResult{0}. Nothing if the function has no such bound, or nothing in it could be a mask.
std::optional<ExprId> add_score_bound(Formula& formula, ExprId score);

}  // namespace gw
