// The constant right operands of some products, where they can be packed together when compiling.
#pragma once

#include "fusion/weight_form.h"

namespace gw::cpu {

// A view for each matrix. Zero points and scales may be absent, from all the matrices alike.
struct ConstantWeights {
  std::vector<ConstantView> codes;
  std::vector<ConstantView> zeros;
  std::vector<ConstantView> scales;
  WeightStack stack;

  DType dtype() const { return codes[0].tensor.dtype(); }
  bool are_nibbles() const { return bit_width(dtype()) == 4; }
  // Whether the codes are the weights, in the type of the sums.
  bool are_plain(DType sums) const { return dtype() == sums && zeros.empty() && scales.empty(); }
  // How many rows share their codes' words, zero points or scales.
  int rows_together() const;

  struct Area {
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;
  };
  // Writes a part of one matrix's weights, in rows that are `pitch` apart.
  void read(size_t matrix, const Area& area, float* to, int64_t pitch) const;
};

// Nothing if the matrices aren't constant, or differ in their form.
std::optional<ConstantWeights> constant_weights(std::span<const Formula> matrices,
                                                std::span<const Storage> storages);

}  // namespace gw::cpu
