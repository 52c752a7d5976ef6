// Whether a convolution gains by Winograd's method, and its weights in that form.
#pragma once

#include <optional>

#include "codegen/cpu/frame.h"
#include "codegen/cpu/winograd_transform.h"

namespace gw::codegen {

struct WinogradChoice {
  WinogradAxes axes;
  ConstantView weights;  // A row for each tap and channel, and a column for each filter.

  int taps() const { return axes[0].taps * axes[1].taps; }
  int points() const { return axes[0].points() * axes[1].points(); }
  int64_t channels() const { return std::ssize(weights.rows) / taps(); }
};
std::optional<WinogradChoice> choose_winograd(const Frame& frame, const ConvStage& stage);

// As f32 [panel][point][channel][panel_width].
PackedWeight transformed_weights(const WinogradChoice& choice, int64_t panel_width);

}  // namespace gw::codegen
