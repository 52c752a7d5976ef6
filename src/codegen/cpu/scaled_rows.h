// The left operand of a product that multiplies floats as whole numbers. Each block of a row is its
// codes, followed by four words that say what they stand for.
#pragma once

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// What follows a block's codes. All zeros, like the codes, stand for a block of zeros.
struct BlockTrailer {
  static constexpr int words = 4;

  explicit BlockTrailer(const Pointer& end_of_codes);

  Pointer scale;
  Pointer start;  // The sum that makes up for an offset in the right operand's codes.
  // The elements that were too large for the block, and have the code 0: a range of a list of pairs
  // of words, which are a position in the block and a float.
  Pointer first_outlier;
  Pointer outlier_count;
};

// Magnitudes compare as these do, and NaN is then the largest.
Val magnitude_bits(const Val& x);
// Counts one more element into a balance, which starts as 0. It ends below 0 unless so many eighths
// of the elements, zeros aside, reach the magnitude with the bits `near_largest`.
Val with_element(const Val& balance, const Val& x, const Val& near_largest, int eighths);

class ScaledRows {
 public:
  // For up to `most_rows` rows at a time, which are numbered from 0. The offset replaces the
  // instruction's own.
  ScaledRows(Frame& frame, const cpu::Tile& tile, const cpu::Scaling& scaling,
             const Size& most_rows, std::optional<int> right_offset = std::nullopt);

  // Both count in codes.
  static int64_t block_pitch(const cpu::Tile& tile, const cpu::Scaling& scaling) {
    return scaling.length + int64_t{BlockTrailer::words} * tile.unit();
  }
  static int64_t row_length(const cpu::Tile& tile, const cpu::Scaling& scaling) {
    return scaling.blocks * block_pitch(tile, scaling);
  }

  const Pointer& outliers() const { return outliers_; }
  // From a row of f32.
  void write(const Pointer& floats, const Size& number, const Pointer& to) const;

 private:
  Frame& frame_;
  const cpu::Tile& tile_;
  const cpu::Scaling& scaling_;
  Instruction::Codes form_;
  std::optional<Pointer> factors_;
  Pointer block_;
  Pointer outliers_;
};

}  // namespace gw::codegen
