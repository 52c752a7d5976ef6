// Unsigned codes of a few bits, packed along the last axis of bytes with the lowest bits first.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw::onnx {

// All the codes as a u4 constant, which products can pack. Null unless the bytes are a constant
// with codes of 2 or 4 bits.
Value stored_bit_fields(Value bytes, int64_t bits);

// The first `count` codes of each row. It is a formula, so the bytes may come at run time.
Value bit_fields(Value bytes, int64_t bits, const Size& count);

}  // namespace gw::onnx
