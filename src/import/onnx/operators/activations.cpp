// Activation functions.
#include "ops/activations.h"

#include "import/onnx/named_activations.h"
#include "import/onnx/operators.h"
#include "ops/elementary.h"

namespace gw::onnx {
namespace {

Value clip(OnnxNode& node) {
  Value x = node.input(0);
  const auto bound = [&](std::string_view attribute, size_t position) {
    return node.has(attribute) ? scalar_like(x, node.real(attribute))
                               : node.optional_scalar(position);
  };
  if (const Value low = bound("min", 1)) x = ops::maximum(x, low);
  if (const Value high = bound("max", 2)) x = ops::minimum(x, high);
  return x;
}

// One that fused operators can name too. Its parameters are the node's attributes.
Operator named(const std::string& name) {
  return [name](OnnxNode& node) {
    const auto attribute = [&](std::string_view key, double fallback) {
      return node.real(key, fallback);
    };
    return named_activation(name, attribute)(node.input(0));
  };
}

Value parametric_relu(OnnxNode& node) {
  // ONNX Runtime also lets the input broadcast to the slope.
  const Value x = node.input(0);
  return ops::leaky_relu(x, node.input(1));
}

Value swish(OnnxNode& node) { return ops::swish(node.input(0), node.real("alpha", 1)); }

Value gelu_of(OnnxNode& node, Value x) {
  const bool is_exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return is_exact ? ops::gelu(x) : ops::gelu_tanh(x);
}

Value gelu(OnnxNode& node) { return gelu_of(node, node.input(0)); }

Value gated_gelu(OnnxNode& node) {
  const Value gate = node.input(0);
  const Value linear = ops::widened(node.shaped(1, gate.shape()));
  return cast(gelu_of(node, ops::widened(gate)) * linear, gate.dtype());
}

Value gated_swish(OnnxNode& node) { return swish(node) * node.shaped(1, node.input(0).shape()); }

Value shrink(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Value x = is_float(dtype) ? node.input(0) : cast(node.input(0), DType::F64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  const Value unless_low = ops::select(ops::less(limit, x), x - bias, scalar_like(x, 0));
  return cast(ops::select(ops::less(x, -limit), x + bias, unless_low), dtype);
}

Value biased(OnnxNode& node) {
  return node.optional_input(1) ? node.input(0) + node.input(1) : node.input(0);
}

Value bias_gelu(OnnxNode& node) { return ops::gelu(biased(node)); }

Value fast_gelu(OnnxNode& node) { return ops::gelu_tanh(biased(node)); }

Value quick_gelu(OnnxNode& node) { return ops::swish(node.input(0), node.real("alpha", 1.702)); }

}  // namespace

Operators activation_operators() {
  return {
      {"Affine", named("Affine")},
      {"Celu", named("Celu")},
      {"Clip", clip},
      {"Elu", named("Elu")},
      {"GeGLU", gated_gelu},
      {"Gelu", gelu},
      {"HardSigmoid", named("HardSigmoid")},
      {"HardSwish", unary(ops::hard_swish)},
      {"LeakyRelu", named("LeakyRelu")},
      {"Mish", unary(ops::mish)},
      {"PRelu", parametric_relu},
      {"ParametricSoftplus", named("ParametricSoftplus")},
      {"Relu", unary(ops::relu)},
      {"ScaledTanh", named("ScaledTanh")},
      {"Selu", named("Selu")},
      {"Shrink", shrink},
      {"Sigmoid", unary(ops::sigmoid)},
      {"Softplus", unary(ops::softplus)},
      {"Softsign", unary(ops::softsign)},
      {"SwiGLU", gated_swish},
      {"Swish", swish},
      {"ThresholdedRelu", named("ThresholdedRelu")},
      {"com.microsoft.BiasGelu", bias_gelu},
      {"com.microsoft.FastGelu", fast_gelu},
      {"com.microsoft.Gelu", unary(ops::gelu)},
      {"com.microsoft.QuickGelu", quick_gelu},
  };
}

}  // namespace gw::onnx
