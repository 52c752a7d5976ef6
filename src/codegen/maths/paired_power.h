// Powers for a device that may lack f64, worked out in pairs of f32 numbers and rounded once.
#pragma once

#include "codegen/ir/builder.h"

namespace gw::codegen {

// exp(exponent * log(base)), for a base that isn't negative. It is NaN wherever that product is.
Val paired_power(const Val& base, const Val& exponent);

}  // namespace gw::codegen
