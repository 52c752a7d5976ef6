// One step of a register tile: a word of the left operand times a vector of the right one. Loop
// nests know instructions only by this interface, and table.cpp lists them.
#pragma once

#include "codegen/ir/memory.h"
#include "schedule/instruction.h"

namespace gw::codegen {

class ProductInstruction : public Instruction {
 public:
  using Instruction::Instruction;

  // The word at `from`, in each of `lanes` lanes.
  virtual Val load_left(const Pointer& from, int lanes) const;
  // A word of each of `lanes` columns.
  virtual Val load_right(const Pointer& from, int lanes) const {
    return load(from, {lanes * facts.unit});
  }
  virtual Val step(const Target& target, const Val& left, const Val& right,
                   const Val& sums) const = 0;

  // The left words of the spare rows, which a tile multiplies beside its own.
  virtual std::vector<Val> spare_words(Builder& /*builder*/, int /*lanes*/) const { return {}; }
  // A vector of results, from its sums and those of the spare rows in the same columns.
  virtual Val finish(const Val& sums, std::span<const Val> /*spare_sums*/) const { return sums; }
};

inline bool has_vnni(const Target& target) {
  return target.has("avx512vnni") || target.has("avxvnni");
}

// The sums of the products of neighbouring i16 lanes, as i32.
Val sum_pairs(const Target& target, const Val& left, const Val& right);
// An intrinsic that adds to f32 sums, from two vectors of words that each hold two bf16.
Val call_on_bf16(std::string_view name, const Val& sums, const Val& first, const Val& second);
// LLVM would regroup a chain of integer sums into a tree, which needs more registers than there
// are. It can't see through this.
Val keep_in_order(const Target& target, const Val& sums);

}  // namespace gw::codegen
