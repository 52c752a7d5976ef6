// Floats that are stored as 8 or 16 bits and computed with as f32.
#pragma once

#include "codegen/ir/builder.h"

namespace gw::codegen {

// From the bits of a `type` to f32.
Val widen(const Val& bits, DType type);
// From f32 or f64 to the bits of the nearest `type`.
Val narrow(const Val& value, DType type);

}  // namespace gw::codegen
