// The transforms of Winograd's F(m, r), which gives m outputs of a filter of r taps along one axis
// by m + r - 1 multiplications.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "codegen/ir/builder.h"

namespace gw::codegen {

// An even number of outputs of an odd number of taps, or else 1 of 1, which changes nothing.
struct WinogradTransform {
  int outputs;
  int taps;
  int points() const { return outputs + taps - 1; }

  // A point's value as a sum over the taps.
  std::vector<double> filter_row(int point) const;

  std::vector<Val> transform_inputs(const std::vector<Val>& inputs) const;
  std::vector<Val> transform_products(const std::vector<Val>& products) const;
  // The taps again, from their values at the points.
  std::vector<Val> recover_taps(const std::vector<Val>& values) const;
};

// Down the columns, and along the rows.
using WinogradAxes = std::array<WinogradTransform, 2>;
using WinogradStep = std::vector<Val> (WinogradTransform::*)(const std::vector<Val>&) const;

// Applies a step along both axes of a square of points. `element` is called once for each place,
// and `result` likewise.
void transform_square(const WinogradAxes& axes, WinogradStep step,
                      const std::function<Val(int row, int column)>& element,
                      const std::function<void(int row, int column, const Val&)>& result);

}  // namespace gw::codegen
