// Finds the nodes that need a source of random numbers, so that only their bodies capture one.
#pragma once

#include "import/onnx/model.h"

namespace gw::onnx {

// Whether the node may draw, itself or through its subgraphs and the functions that they call.
bool may_draw_random(const Model& model, const SourceNode& node);

}  // namespace gw::onnx
