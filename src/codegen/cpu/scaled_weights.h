// The weights of a product that multiplies floats as whole numbers. Each block of a micropanel is
// its codes, followed by a word for each column, which is its scale.
#pragma once

#include "codegen/common/panels.h"
#include "schedule/cpu/scaling.h"

namespace gw::codegen {

// The nearest whole number to x * factor, plus `code_bias`, whose low 16 bits are 0.
inline constexpr int64_t code_bias = 0x4B40'0000;
Val nearest_code(const Val& x, const Val& factor);

// Equal for scalings with equal factors.
std::string factors_key(const cpu::Scaling& scaling);

// Of the codes and the scales, for weights in `groups` equal parts.
PanelLayout scaled_layout(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                          const cpu::Scaling& scaling, int64_t groups);
PackedWeight pack_scaled(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                         const cpu::Scaling& scaling, int64_t groups);
// The scales alone, as [micropanel][block][column], for weights whose codes are made during the
// run.
PackedWeight pack_scales(const cpu::ConstantWeights& weights, const cpu::Tile& tile,
                         const cpu::Scaling& scaling, int64_t groups);

}  // namespace gw::codegen
