// A convolution's weights, transformed for Winograd's method.
#pragma once

#include "codegen/cpu/frame.h"
#include "codegen/cpu/winograd_transform.h"

namespace gw::codegen {

struct WinogradFilters {
  WinogradAxes axes;
  ConstantView weights;  // A row for each tap and channel, and a column for each filter.

  int taps() const { return axes[0].taps * axes[1].taps; }
  int points() const { return axes[0].points() * axes[1].points(); }
  int64_t channels() const { return std::ssize(weights.rows) / taps(); }
};

// As f32 [panel][point][channel][panel_width].
PackedWeight transformed_weights(const WinogradFilters& filters, int64_t panel_width);

}  // namespace gw::codegen
