// The one-dimensional transforms of Winograd's F(2,3) and F(4,3): 2 or 4 outputs of a filter of 3.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "codegen/builder.h"

namespace gw::codegen {

struct WinogradTransform {
  int outputs;
  int points() const { return outputs + 2; }

  // A point's value as a sum over the three taps.
  std::array<double, 3> filter_row(int point) const;
  // The inverse: a tap as a sum over the points.
  std::vector<double> tap_row(int tap) const;

  std::vector<Val> transform_inputs(const std::vector<Val>& inputs) const;
  std::vector<Val> transform_products(const std::vector<Val>& products) const;
};

// Applies a transform down the columns and then along the rows of a square of `side`.
// `element` is called once for each place, and `result` likewise.
void transform_square(int side, const std::function<Val(int row, int column)>& element,
                      const std::function<std::vector<Val>(const std::vector<Val>&)>& transform,
                      const std::function<void(int row, int column, const Val&)>& result);

}  // namespace gw::codegen
