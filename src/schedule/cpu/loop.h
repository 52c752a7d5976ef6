// The order of a plain loop's axes, which its schedule and its emitter both go by.
#pragma once

#include <initializer_list>

#include "fusion/formula.h"

namespace gw::cpu {

// A loop's axes other than some, in their order. There is always one.
Coordinate axes_other_than(const Formula& body, std::initializer_list<int> taken);

}  // namespace gw::cpu
