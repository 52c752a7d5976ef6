// Activation functions.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace gw::ops {

using Activation = std::function<Value(Value)>;

Value relu(Value x);
Value thresholded_relu(Value x, double threshold);
Value clamp(Value x, double low, double high);
// The slope broadcasts against x.
Value leaky_relu(Value x, Value slope);
Value elu(Value x, double alpha);
Value celu(Value x, double alpha);
Value sigmoid(Value x);
Value swish(Value x, double alpha);
Value hard_sigmoid(Value x, double alpha, double beta);
Value hard_swish(Value x);
Value softplus(Value x);
Value softsign(Value x);
Value mish(Value x);
Value gelu(Value x);
// GELU's approximation by tanh.
Value gelu_tanh(Value x);

}  // namespace gw::ops
