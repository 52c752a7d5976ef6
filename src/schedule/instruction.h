// What the scheduler knows of an instruction that multiplies and adds. The code generator has one
// file for each, which adds how to emit it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "fusion/constant_view.h"
#include "target/target.h"

namespace gw {

struct ProductOperands {
  DType sums;
  bool are_bytes = false;  // u8 times i8.
  // If all the i8 are constant, those weights, with their rows padded to multiples of 4.
  std::vector<ConstantView> byte_weights;
  // For floats that may be rounded: the type whose accuracy they must keep.
  std::optional<DType> rounds_to;
  // Whether their weights are stored as floats, and each segment of the depth is a multiple of 4.
  bool are_plain_fours = false;

  bool allow_bf16() const { return rounds_to && rounds_to != DType::F16 && are_plain_fours; }
};

class Instruction {
 public:
  // Floats as whole numbers, with a scale for each block of the depth.
  struct Codes {
    DType right;
    int most_left;  // The largest magnitudes.
    int most_right;
    int right_offset;  // Added to each, where the instruction wants them unsigned.
    // Left elements that are further above their block's typical magnitude are multiplied as
    // floats.
    int most_ratio;
  };
  static constexpr Codes word_codes{DType::I16, INT16_MAX, INT16_MAX, 0, 128};
  static constexpr Codes byte_codes(DType right, int most_right) {
    return {right, INT8_MAX, most_right, right == DType::U8 ? most_right + 1 : 0, 32};
  }

  struct Facts {
    std::string_view name;
    // The steps along the depth that it takes at once. Both operands are packed in words of so
    // many.
    int unit = 1;
    std::optional<DType> left;  // As the left operand is packed. Nothing means as the sums.
    double slots = 1;           // What one takes of the core's time, beside a float multiply-add.
    // The vector registers that a tile needs beside its sums and its operands.
    int spare_registers = 0;
    int spare_rows = 0;
    std::optional<Codes> codes;
    // A step multiplies two words of two rows by those of two columns, into a vector of four sums.
    bool is_square = false;
  };

  explicit Instruction(const Facts& facts) : facts(facts) {}
  virtual ~Instruction() = default;

  // Whether the target has it, and it gives these operands' sums.
  virtual bool suits(const Target& target, const ProductOperands& operands) const = 0;

  const Facts facts;
};

}  // namespace gw
