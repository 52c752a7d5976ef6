// The one recogniser of dequantising, and the rule that gives constant weights one form with it.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/quantisation.h"

namespace gw::passes {

// The parts of an f32 value that is exactly (codes - zero) * scale, however that is spelt. Each has
// the value's sizes, and the zero point and the scale may be null. The codes are narrower than f32.
// So is a zero point that the model gives so, or that is a constant which the codes' type holds.
std::optional<ops::Quantised> as_dequantised(Value value);

// Looks as far as the quantising of stored float weights reaches.
bool follows_from_constants(Value value, int depth = 12);

// Spells a product's constant weights as views of (cast(codes) - cast(zero)) * scale.
std::optional<Value> normalise_weights(Value value);

}  // namespace gw::passes
