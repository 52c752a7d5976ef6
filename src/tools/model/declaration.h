// A model's own account of itself and its ports, for Python's stand-in for ONNX Runtime.
#pragma once

#include <string>

#include "tools/model/source.h"

namespace gw {

// The fields of onnx::Declaration, or null for anything but an ONNX model.
std::string declaration_json(const Source& source);

}  // namespace gw
