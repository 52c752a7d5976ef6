#include "import/onnx/named_activations.h"

#include <cctype>
#include <limits>

#include "base/error.h"
#include "ops/elementary.h"

namespace gw::onnx {

ActivationParameter listed_parameters(OnnxNode& node, std::string_view attribute) {
  return [values = node.has(attribute) ? node.reals(attribute) : std::vector<double>(),
          next = size_t{0}](std::string_view /*name*/, double fallback) mutable {
    return next < values.size() ? values[next++] : fallback;
  };
}

ops::Activation named_activation(const std::string& name, const ActivationParameter& parameter) {
  std::string key = name;
  for (char& letter : key) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto with_alpha = [&](Value (*function)(Value, double), double fallback) {
    return [function, alpha = parameter("alpha", fallback)](Value x) { return function(x, alpha); };
  };
  const auto with_two = [&](Value (*function)(Value, double, double), double alpha_fallback,
                            double fallback, std::string_view second_name = "beta") {
    const double alpha = parameter("alpha", alpha_fallback);
    const double second = parameter(second_name, fallback);
    return [=](Value x) { return function(x, alpha, second); };
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (key == "relu") return ops::relu;
  if (key == "tanh") return ops::tanh;
  if (key == "sigmoid") return ops::sigmoid;
  if (key == "softsign") return ops::softsign;
  if (key == "softplus") return ops::softplus;
  if (key == "hardswish") return ops::hard_swish;
  if (key == "silu") return [](Value x) { return ops::swish(x, 1); };
  if (key == "elu") return with_alpha(ops::elu, 1);
  if (key == "celu") return with_alpha(ops::celu, 1);
  if (key == "thresholdedrelu") return with_alpha(ops::thresholded_relu, 1);
  if (key == "leakyrelu") {
    return with_alpha([](Value x, double a) { return ops::leaky_relu(x, scalar_like(x, a)); },
                      0.01);
  }
  if (key == "clip") return with_two(ops::clamp, -infinity, infinity);
  if (key == "hardsigmoid") return with_two(ops::hard_sigmoid, 0.2, 0.5);
  if (key == "selu") {
    return with_two([](Value x, double a, double g) { return ops::elu(x, a) * g; },
                    1.67326319217681884765625, 1.05070102214813232421875, "gamma");
  }
  if (key == "affine") return with_two([](Value x, double a, double b) { return x * a + b; }, 1, 0);
  if (key == "scaledtanh") {
    return with_two([](Value x, double a, double b) { return ops::tanh(x * b) * a; }, 1, 1);
  }
  if (key == "parametricsoftplus") {
    return with_two([](Value x, double a, double b) { return ops::softplus(x * b) * a; }, 1, 1);
  }
  fail_unsupported("the activation '{}' isn't supported", name);
}

Value summed_and_activated(OnnxNode& node, Value x) {
  if (node.optional_input(3)) x = x + node.shaped(3, x.shape());
  const ActivationParameter parameter = listed_parameters(node, "activation_params");
  return node.has("activation") ? named_activation(node.text("activation"), parameter)(x) : x;
}

}  // namespace gw::onnx
