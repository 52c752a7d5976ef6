// Unsigned codes of a few bits, packed along the last axis of bytes with the lowest bits first.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw::onnx {

// The first `count` codes of each row. It is a formula, so the bytes may come at run time.
Value bit_fields(Value bytes, int64_t bits, const Size& count);

}  // namespace gw::onnx
