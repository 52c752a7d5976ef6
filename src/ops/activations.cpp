#include "ops/activations.h"

#include <cmath>
#include <numbers>

#include "ops/elementary.h"

namespace gw::ops {

Value relu(Value x) { return maximum(x, 0); }

Value thresholded_relu(Value x, double threshold) {
  return select(less(threshold, x), x, scalar_like(x, 0));
}

Value clamp(Value x, double low, double high) { return minimum(maximum(x, low), high); }

Value leaky_relu(Value x, Value slope) { return select(less(x, 0), x * slope, x); }

Value elu(Value x, double alpha) { return select(less(x, 0), (exp(x) - 1) * alpha, x); }

Value celu(Value x, double alpha) { return select(less(x, 0), (exp(x / alpha) - 1) * alpha, x); }

Value sigmoid(Value x) { return 1 / (1 + exp(-x)); }

Value swish(Value x, double alpha) { return x * sigmoid(alpha == 1 ? x : x * alpha); }

Value hard_sigmoid(Value x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }

Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

// log(1 + exp(x)) would overflow for large x.
Value softplus(Value x) { return relu(x) + log1p(exp(-abs(x))); }

Value softsign(Value x) { return x / (1 + abs(x)); }

Value mish(Value x) { return x * tanh(softplus(x)); }

Value gelu(Value x) { return x * 0.5 * (1 + pointwise(Fn::Erf, {x * (1 / std::numbers::sqrt2)})); }

Value gelu_tanh(Value x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (1 + tanh(x * (x * x * (0.044715 * scale) + scale)));
}

}  // namespace gw::ops
