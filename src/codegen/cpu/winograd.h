// 3x3 convolutions with fewer multiplications: squares of the input are transformed, multiplied by
// transformed weights at each point, and transformed back.
#pragma once

#include <optional>

#include "codegen/cpu/frame.h"

namespace gw::codegen {

// Emits the convolution and gives the number of its tasks, unless convolving directly costs less.
std::optional<Size> emit_winograd(Frame& frame, const ConvStage& stage);

}  // namespace gw::codegen
