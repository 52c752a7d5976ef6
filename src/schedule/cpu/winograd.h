// Where Winograd's method is legal. F(m, r) gives m outputs of a filter of r taps along one axis,
// by multiplying at m + r - 1 points.
#pragma once

#include <array>

#include "fusion/constant_view.h"

namespace gw::cpu {

// The points are 0, p and -p for each of these pairs, and infinity.
const std::vector<double>& winograd_pairs(int points);

// A row for each tap and channel, and a column for each filter. Nothing unless they are constant
// floats: quantised weights stay as small as they are.
std::optional<ConstantView> winograd_weights(const ConvStage& stage,
                                             std::span<const Storage> storages);

// The outputs along each axis of every transform that rounds little enough.
std::vector<std::array<int, 2>> winograd_squares(const ConvStage& stage,
                                                 std::span<const Storage> storages);

// Whether the weights are finite, and stay so when they are transformed.
bool are_moderate(const Tensor& weights);

}  // namespace gw::cpu
