// Activation functions.
#include "ops/activations.h"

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

Value leaky_relu(OnnxNode& node) {
  const Value x = node.input(0);
  return ops::leaky_relu(x, scalar_like(x, node.real("alpha", 0.01)));
}

Value parametric_relu(OnnxNode& node) {
  const Value x = node.input(0);
  return ops::leaky_relu(x, broadcast_to(node.input(1), x.shape()));
}

Value thresholded_relu(OnnxNode& node) {
  const Value x = node.input(0);
  return ops::select(ops::less(node.real("alpha", 1), x), x, scalar_like(x, 0));
}

Value elu(OnnxNode& node) { return ops::elu(node.input(0), node.real("alpha", 1)); }

Value celu(OnnxNode& node) { return ops::celu(node.input(0), node.real("alpha", 1)); }

Value selu(OnnxNode& node) {
  return ops::elu(node.input(0), node.real("alpha", 1.67326319217681884765625)) *
         node.real("gamma", 1.05070102214813232421875);
}

Value swish(OnnxNode& node) { return ops::swish(node.input(0), node.real("alpha", 1)); }

Value hard_sigmoid(OnnxNode& node) {
  return ops::hard_sigmoid(node.input(0), node.real("alpha", 0.2), node.real("beta", 0.5));
}

Value gelu(OnnxNode& node) {
  const bool is_exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return is_exact ? ops::gelu(node.input(0)) : ops::gelu_tanh(node.input(0));
}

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
      {"Celu", celu},
      {"Clip", clip},
      {"Elu", elu},
      {"Gelu", gelu},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", unary(ops::hard_swish)},
      {"LeakyRelu", leaky_relu},
      {"Mish", unary(ops::mish)},
      {"PRelu", parametric_relu},
      {"Relu", unary(ops::relu)},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", unary(ops::sigmoid)},
      {"Softplus", unary(ops::softplus)},
      {"Softsign", unary(ops::softsign)},
      {"Swish", swish},
      {"ThresholdedRelu", thresholded_relu},
      {"com.microsoft.BiasGelu", bias_gelu},
      {"com.microsoft.FastGelu", fast_gelu},
      {"com.microsoft.Gelu", unary(ops::gelu)},
      {"com.microsoft.QuickGelu", quick_gelu},
  };
}

}  // namespace gw::onnx
