// Decodes the blocks in which GGUF files store quantised weights.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace gw::ops {

// The f32 numbers that the bytes hold. The format is a name such as "q4_0". The formats whose
// codes are points of a lattice (iq1, iq2 and iq3) aren't supported.
Value decode_gguf(Value bytes, std::string_view format, const Shape& shape);

}  // namespace gw::ops
