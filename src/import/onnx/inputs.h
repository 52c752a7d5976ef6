// A model's inputs, with the sizes that the user fixed.
#pragma once

#include <string>
#include <vector>

#include "import/onnx/import.h"
#include "import/onnx/model.h"

namespace gw::onnx {

// The names of the inputs' dynamic sizes, in order of appearance.
std::vector<std::string> size_names(const Model& model);

// Throws Error for options that contradict the model or each other.
std::vector<Input> typed_inputs(const Model& model, const ImportOptions& options);

}  // namespace gw::onnx
