// What the scheduler knows of a GPU's product instruction. The code generator supplies the list.
#pragma once

#include <optional>
#include <string_view>

#include "target/target.h"

namespace gw::gpu_schedule {

// What a product computes. All of a kernel's candidates agree on it.
struct Arithmetic {
  DType sums;
  std::optional<DType> rounds_to;  // The 16-bit float to which operands are rounded, if any.
};

// The threads of one warp multiply `rows` lines of the left operand by `columns` lines of the
// right. A line lies in shared memory as words, each of `unit` neighbours along the depth.
struct Instruction {
  std::string_view name;
  int warp_threads;  // Need not be the subgroup's width.
  int rows;
  int columns;
  int words;  // Of each line, for one use.
  int unit;
  bool (*is_legal)(const Target& target, const Arithmetic& arithmetic);

  DType word_type(const Arithmetic& arithmetic) const {
    return unit == 1 ? arithmetic.sums : DType::U32;
  }
};

}  // namespace gw::gpu_schedule
