// Reads the attributes that say how a window slides over a node's first input.
#pragma once

#include <string>
#include <string_view>

#include "import/onnx/node.h"
#include "ops/windows.h"

namespace gw::onnx {

// A list of `count` entries that are at least `least`, which is also their default.
Dims window_list(OnnxNode& node, std::string_view attribute, size_t count, int64_t least);
// Of weights that are [filters, channels, window...].
Dims window_of_weights(OnnxNode& node, Value weights);

// With the padding that `pads` gives, whatever `auto_pad` says.
Geometry stated_geometry(OnnxNode& node, Dims window);
std::string padding_mode(OnnxNode& node, const Geometry& stated);
Geometry geometry(OnnxNode& node, Dims window, bool channels_last = false);
ops::Pooling pooling(OnnxNode& node, bool channels_last = false);

}  // namespace gw::onnx
