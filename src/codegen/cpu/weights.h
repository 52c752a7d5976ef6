// The constant right operands of products, packed in the type that the model stores them in.
#pragma once

#include <optional>
#include <span>

#include "codegen/cpu/tile.h"
#include "fusion/weight_form.h"

namespace gw::codegen {

// Each weight is (code - zero) * scale, where the last two may be absent, and change only from one
// block of rows to the next. Micropanels are numbered as PanelLayout orders them.
class Weights {
 public:
  // Narrow codes are decoded this many rows at a time.
  static constexpr int64_t octet = WeightForm::least_block_rows;

  // The matrices must be constant. Their rows are in equal `segments`.
  Weights(Frame& frame, std::span<const Formula> matrices, const cpu::ProductSchedule& schedule,
          int64_t groups, int64_t segments);

  const PanelLayout& layout() const { return codes_.layout; }
  // Each of its matrices has groups of its own in the layout.
  const WeightStack& stack() const { return stack_; }
  Pointer codes(const Size& micropanel, const Size& row) const;
  // A multiple of an octet, or 0 if the zero points and scales are the same in all rows.
  int64_t block_rows() const;

  // What a block's rows share, for each vector across the micropanel. Either may be empty.
  struct Block {
    std::vector<Val> zeros;
    std::vector<Val> scales;
  };
  Block block(const Size& micropanel, const Size& row) const;
  // These start fetching what lies ahead of the codes of some rows, or of what a block shares.
  void prefetch_codes(const Pointer& codes, int64_t rows, const cpu::Prefetches& ahead) const;
  void prefetch_block(const Size& micropanel, const Size& row, const cpu::Prefetches& ahead) const;
  // code - zero, for a row of the octet at `codes`, in the unit that the block's scales are for.
  Val centred(const Pointer& codes, int row, int vector, const Block& block) const;

  // Nibbles can be multiplied as they are, from 0 to 15. These are the rows 0 to 3 or 4 to 7 of the
  // octet at `codes`, as the bytes of a word for each column.
  Val nibbles_as_bytes(const Pointer& codes, int half, int vector) const;
  // One row of those, as a float.
  Val nibbles_of_row(const Size& micropanel, const Size& row, int vector) const;
  // The zero point of them all, if they have only one. Otherwise their block has it.
  std::optional<double> nibbles_zero() const;
  Block nibbles_block(const Size& micropanel, const Size& row) const;

  // How many rows share their codes' words, zero points or scales.
  int rows_together() const { return rows_together_; }
  // For a tile that starts at `first_row`, which is a multiple of that.
  PanelSource source(const Size& micropanel, const Size& first_row) const;
  // Writes the octets that cover `rows` to [row][width].
  void decode(const Size& micropanel, const Range& rows, const Pointer& to) const;
  // Writes one block of a scaling, as a tile reads it.
  void encode(const Size& micropanel, const Size& number, const Pointer& to) const;

 private:
  struct Part {
    Pointer start;
    PanelLayout layout;
    int64_t period = 0;
  };
  static Pointer row_of(const Part& part, const Size& micropanel, const Size& row);
  std::vector<Val> load_row(const Part& part, const Size& micropanel, const Size& row) const;
  // The distances count in codes, for each of which the part has `share` of a byte.
  void prefetch_bytes(const Pointer& start, int64_t bytes, const cpu::Prefetches& ahead,
                      double share) const;
  // Flipping a signed code's top bit adds this to it.
  int nibble_offset() const { return codes_.layout.dtype == DType::I4 ? 8 : 0; }
  Val unsigned_nibbles(const Pointer& words) const;
  PanelRows decoded_rows(const Size& micropanel, const Size& first_row) const;

  const Target& target_;
  const cpu::ProductSchedule& schedule_;
  const Tile& tile_;
  int rows_together_;
  WeightStack stack_;
  Part codes_;
  std::optional<Part> zeros_;
  std::optional<Part> scales_;
  std::optional<Pointer> code_scales_;  // Those of the blocks that `encode` makes.
  std::optional<double> common_zero_;   // Of all the nibbles, if they have only one.
  std::optional<double> table_zero_;    // The same, if the target can look them up.
};

}  // namespace gw::codegen
