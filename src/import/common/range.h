// Evenly spaced numbers, whose count follows from their bounds.
#pragma once

#include "import/common/known_values.h"
#include "ops/symbols.h"

namespace gw {

// Python's range, for scalars of any one type. Without `symbols` to read the length at run time,
// they must follow from constants, or be whole and follow from sizes.
Value known_range(KnownValues& known, Value start, Value limit, Value step,
                  ops::Symbols* symbols = nullptr);

}  // namespace gw
