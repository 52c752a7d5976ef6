// Short runs of steps that are cheaper together than one by one.
#pragma once

#include "codegen/common/point.h"

namespace gw::codegen {

// Nothing unless the expression ends such a run.
std::optional<Val> as_idiom(Point& point, ExprId id);

}  // namespace gw::codegen
