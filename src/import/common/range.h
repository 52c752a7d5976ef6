// Evenly spaced numbers, whose count follows from their bounds.
#pragma once

#include "import/common/known_values.h"
#include "ops/symbols.h"

namespace gw {

// Python's range, for scalars of any one type.
Value make_range(KnownValues& known, ops::Symbols& symbols, Value start, Value limit, Value step);

}  // namespace gw
