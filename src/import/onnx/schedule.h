// Orders a model's nodes, which a file may hold in any order.
#pragma once

#include <string>
#include <vector>

#include "import/onnx/model.h"

namespace gw::onnx {

// The nodes that `outputs` need, each after those that it needs, and otherwise in the file's order.
// Throws Error for a cycle, and for a tensor that is defined twice or not at all.
std::vector<const SourceNode*> schedule(const SourceGraph& graph,
                                        const std::vector<std::string>& outputs);

// Such as "node 'block2/Conv' (Conv)".
std::string describe(const SourceNode& node);

}  // namespace gw::onnx
