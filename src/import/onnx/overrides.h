// Lets the options that fix an input's shape or value reach what ONNX Runtime lets a caller feed.
#pragma once

#include "import/common/options.h"
#include "import/onnx/model.h"

namespace gw::onnx {

// An initialiser that the options give a shape or a value becomes an input. An input that is
// declared a scalar takes any shape that they give it, as some exporters write no sizes to mean
// that they know none.
Model with_overrides(Model model, const ImportOptions& options);

}  // namespace gw::onnx
