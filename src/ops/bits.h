// Numbers as their bits and digits.
#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace gw::ops {

// The same bits as another type of the same width. A NaN of 16 bits or fewer keeps neither its
// sign nor its payload.
Value bit_cast(Value x, DType dtype);

// Replaces each number along the last axis by its `count` i64 digits, the least significant first.
Value to_digits(Value x, int64_t radix, int64_t count);
// The inverse. The last number's missing digits are 0.
Value from_digits(Value x, int64_t radix, int64_t count);

// MurmurHash3's 32-bit hash of each element's 4 or 8 bytes, as u32.
Value murmur_hash(Value x, uint32_t seed);

}  // namespace gw::ops
