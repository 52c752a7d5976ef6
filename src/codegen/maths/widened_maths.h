// The rarer functions on f32, worked out in f64 and rounded once. They call no library, which a GPU
// doesn't have, and treat zeros, infinities and NaN as C does.
#pragma once

#include "codegen/ir/builder.h"

namespace gw::codegen {

Val logarithm(const Val& x);
// It needs no f64 on a device whose own library has the other functions.
Val power(const Val& base, const Val& exponent);
Val sine(const Val& x);
Val cosine(const Val& x);
Val arcsine(const Val& x);
Val arccosine(const Val& x);
Val arctangent(const Val& x);
// Exact, with the dividend's sign.
Val remainder_of(const Val& dividend, const Val& divisor);

}  // namespace gw::codegen
