// The order in which weights are stored: panels of a few columns, each read from top to bottom.
// Where several matrices share a panel, each one's part of it is a micropanel.
#pragma once

#include <map>
#include <span>
#include <string>

#include "codegen/codegen.h"
#include "codegen/ir/memory.h"
#include "fusion/constant_view.h"

namespace gw::codegen {

// [group][panel][matrix][row / unit][column of the panel][row % unit], where each group has an
// equal share of the columns. With a unit above 1, 4-bit elements are two to a byte.
struct PanelLayout {
  DType dtype;
  int64_t rows;  // A multiple of the unit.
  int64_t width;
  int64_t unit = 1;
  int64_t groups = 1;
  int64_t matrices = 1;

  int element_bits() const { return unit > 1 ? bit_width(dtype) : 8 * byte_width(dtype); }
  // Where a row lies in its unit. A word of eight nibbles has its first four rows in the bytes'
  // lower halves, so that a mask gives four neighbouring rows as bytes.
  Size place_in_unit(const Size& row) const {
    const bool is_split = element_bits() == 4 && unit == 8;
    return is_split ? floor_mod(row, 4) * 2 + floor_div(row, 4) : row;
  }
  // Of whole units of one micropanel.
  Size bytes(const Size& some_rows) const {
    return floor_div(some_rows * width * element_bits(), 8);
  }
};

// A packed weight that holds all of a constant, so that gathers need no other copy of it.
struct PackedTable {
  PackedWeight weight;
  PanelLayout layout;
  int64_t matrix;
  int64_t row_length;  // Of the constant as it is stored.
  bool is_transposed;  // Whether its stored rows are the packed columns.
  bool is_read = false;

  // As only those of add_nibble_table do.
  bool keeps_order() const { return layout.width == 1 && layout.unit == 2; }
};
// By the constant's identity.
using PackedTables = std::map<std::string, PackedTable>;

// Rows past a view's last are 0. Adds the views that are whole constants to `tables`.
PackedWeight pack_panels(std::span<const ConstantView> views, const PanelLayout& layout,
                         PackedTables& tables);
// Has a 4-bit constant that no product reads stored two to a byte all the same.
void add_nibble_table(const Tensor& constant, PackedTables& tables);

// The element at `offset` in the constant as it is stored.
Val read_element(const PackedTable& table, const Pointer& weight, const Size& offset);
// Neighbouring elements, from a table that keeps their order. It has room to be read past its end.
Val read_nibbles(const Pointer& weight, const Size& offset, int lanes);

}  // namespace gw::codegen
