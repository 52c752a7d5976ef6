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
};

class Instruction {
 public:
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
  };

  explicit Instruction(const Facts& facts) : facts(facts) {}
  virtual ~Instruction() = default;

  // Whether the target has it, and it gives these operands' sums.
  virtual bool suits(const Target& target, const ProductOperands& operands) const = 0;

  const Facts facts;
};

}  // namespace gw
