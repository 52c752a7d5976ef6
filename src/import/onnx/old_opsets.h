// The forms that operators had in ONNX's first opsets.
#pragma once

#include "import/onnx/operators.h"

namespace gw::onnx {

// Makes the table's operators take those forms in those opsets.
void add_old_forms(Operators& table);

}  // namespace gw::onnx
