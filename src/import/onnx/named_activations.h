// The activations that recurrent layers and fused operators name in an attribute.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "import/onnx/node.h"
#include "ops/activations.h"

namespace gw::onnx {

// Gives an activation's parameter, such as "alpha". They are asked for in the operator's order.
using ActivationParameter = std::function<double(std::string_view name, double fallback)>;
// Gives the entries of a list of floats in turn, and then the fallbacks. The list may be absent.
ActivationParameter listed_parameters(OnnxNode& node, std::string_view attribute);

// The name is an operator's, in any case.
ops::Activation named_activation(const std::string& name, const ActivationParameter& parameter);

// Ends a fused convolution: adds input 3, if it is there, and applies the node's activation.
Value summed_and_activated(OnnxNode& node, Value x);

}  // namespace gw::onnx
