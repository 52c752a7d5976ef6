// Scales are often f32 that were made from 16-bit weights. Stored in 16 bits, they are less to
// read.
#pragma once

#include "codegen/common/panels.h"
#include "target/target.h"

namespace gw::codegen {

// A 16-bit float that holds all of these f32 exactly, and that the target widens cheaply.
std::optional<DType> exact_half_type(std::span<const ConstantView> views, const Target& target);

// The layout has that type.
PackedWeight pack_as_halves(std::span<const ConstantView> views, const PanelLayout& layout);

}  // namespace gw::codegen
