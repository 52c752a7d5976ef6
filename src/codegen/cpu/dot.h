// One step of a register tile: a word of the left operand times a vector of the right one.
#pragma once

#include <span>

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// All but Plain multiply u8 by constant i8, and sum exactly in i32.
enum class Dot : uint8_t {
  Plain,        // One product for each lane, in the type of the sums.
  Pairs,        // Two, as 16-bit numbers.
  Quads,        // Four, by VNNI.
  NarrowQuads,  // Four, through 16-bit sums of two, which the weights prove can't saturate.
  SignedQuads,  // Four, by NEON's signed dot product, of the left operand less 128.
};

// The fastest that suits all the products. Their inner dimension is in `segments` equal parts.
Dot choose_dot(const Frame& frame, std::span<const Products> parts, int64_t segments);

// How many steps along the inner dimension one word holds.
int unit_of(Dot dot);
DType left_type(Dot dot, DType sums);
// The vector registers that a tile needs beside its sums and its operands.
int spare_registers(Dot dot, int vectors);

// The word at `from`, in each of `lanes` lanes.
Val load_left(Dot dot, const Pointer& from, int lanes);
Val load_right(Dot dot, const Pointer& from, int lanes);
Val add_dot(const Target& target, Dot dot, const Val& left, const Val& right, const Val& sums);
// For SignedQuads: the word of zeros, whose products must be taken from those of every other.
Val zero_word(Builder& builder, int lanes);

}  // namespace gw::codegen
