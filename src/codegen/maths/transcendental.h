// exp, sigmoid, tanh and erf on f32 vectors, each within 4e-7 of the true value, relatively.
#pragma once

#include "codegen/ir/builder.h"

namespace gw::codegen {

Val exponential(const Val& x);
// A cheaper exp for x <= 0, which gives 0 below `least_exponent`.
Val exponential_of_nonpositive(const Val& x);
inline constexpr double least_exponent = -87;

// 1 / (1 + exp(-x)). Results below the normal numbers may be 0.
Val sigmoid(const Val& x);

// Both stay within [-1, 1], and reach the ends exactly.
Val hyperbolic_tangent(const Val& x);
Val error_function(const Val& x);

}  // namespace gw::codegen
