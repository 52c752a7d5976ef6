// RNN, GRU and LSTM.
#include "ops/recurrent.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "import/onnx/operators.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

using Names = std::vector<std::string>;

// The activations take their alphas and betas from two lists, in order.
class Parameters {
 public:
  Parameters(OnnxNode& node, std::string_view attribute) {
    if (node.has(attribute)) values_ = node.reals(attribute);
  }
  double next(double fallback) { return next_ < values_.size() ? values_[next_++] : fallback; }

 private:
  std::vector<double> values_;
  size_t next_ = 0;
};

ops::Activation activation(const std::string& stated, Parameters& alphas, Parameters& betas) {
  std::string name = stated;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (name == "relu") return ops::relu;
  if (name == "tanh") return ops::tanh;
  if (name == "sigmoid") return ops::sigmoid;
  if (name == "softsign") return ops::softsign;
  if (name == "softplus") return ops::softplus;
  if (name == "elu") return [a = alphas.next(1)](Value x) { return ops::elu(x, a); };
  if (name == "leakyrelu") {
    return [a = alphas.next(0.01)](Value x) { return ops::leaky_relu(x, scalar_like(x, a)); };
  }
  if (name == "thresholdedrelu") {
    return [a = alphas.next(1)](Value x) {
      return ops::select(ops::less(a, x), x, scalar_like(x, 0));
    };
  }
  if (name == "affine")
    return [a = alphas.next(1), b = betas.next(0)](Value x) { return x * a + b; };
  if (name == "scaledtanh") {
    return [a = alphas.next(1), b = betas.next(1)](Value x) { return ops::tanh(x * b) * a; };
  }
  if (name == "hardsigmoid") {
    return
        [a = alphas.next(0.2), b = betas.next(0.5)](Value x) { return ops::hard_sigmoid(x, a, b); };
  }
  fail("the activation '{}' isn't supported", stated);
}

// For each direction in turn.
std::vector<ops::Activation> activations(OnnxNode& node, const Names& defaults, size_t directions) {
  Names names;
  for (size_t i = 0; i < directions; ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  const size_t count = names.size();
  names = node.texts("activations", names);
  if (names.size() < count) fail("expected {} activations, but got {}", count, names.size());
  Parameters alphas(node, "activation_alpha");
  Parameters betas(node, "activation_beta");
  std::vector<ops::Activation> functions;
  for (size_t i = 0; i < count; ++i) {
    ops::Activation function = activation(names[i], alphas, betas);
    // An LSTM's third activation takes the cell, which is not a gate's input.
    if (node.has("clip") && i % defaults.size() < 2) {
      function = [function, limit = node.real("clip")](Value x) {
        return function(ops::clamp(x, -limit, limit));
      };
    }
    functions.push_back(function);
  }
  return functions;
}

struct Kind {
  int gates;
  size_t states;
  Names activations;
  std::function<ops::Recurred(const ops::Recurrence&, int direction)> run;
};

std::vector<Value> recurrent(OnnxNode& node, const Kind& kind) {
  const std::string order = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = order == "bidirectional" ? 2 : 1;
  const bool batch_first = node.flag("layout");
  const auto in_order = [&](Value value) {
    return batch_first ? ops::move_axis(value, 0, 1) : value;
  };
  const Value x = in_order(node.input_of_rank(0, 3));
  const Size hidden =
      node.has("hidden_size") ? node.integer("hidden_size") : node.input_of_rank(2, 3).size(2);
  const Size width = hidden * kind.gates;
  const Value weights = node.shaped(1, {directions, width, x.size(2)});
  const Value recurrent_weights = node.shaped(2, {directions, width, hidden});
  const std::vector<ops::Activation> functions = activations(node, kind.activations, directions);
  const Shape state =
      batch_first ? Shape{x.size(1), directions, hidden} : Shape{directions, x.size(1), hidden};

  std::vector<std::vector<Value>> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    ops::Recurrence layer{x, ops::pick(weights, 0, direction),
                          ops::pick(recurrent_weights, 0, direction)};
    if (node.optional_input(3)) {
      const Value biases = ops::pick(node.shaped(3, {directions, width * 2}), 0, direction);
      layer.bias = slice(biases, 0, 0, width);
      layer.recurrent_bias = slice(biases, 0, width, width);
    }
    if (node.optional_input(4)) layer.lengths = node.shaped(4, {x.size(1)});
    for (size_t i = 5; i < 5 + kind.states; ++i) {
      const Value all =
          node.optional_input(i) ? node.shaped(i, state) : broadcast_to(scalar_like(x, 0), state);
      layer.state.push_back(ops::pick(in_order(all), 0, direction));
    }
    const auto first = functions.begin() + direction * std::ssize(kind.activations);
    layer.activations.assign(first, first + std::ssize(kind.activations));
    layer.backwards = direction == 1 || order == "reverse";
    const ops::Recurred result = kind.run(layer, direction);
    parts[0].push_back(result.outputs);
    for (size_t i = 0; i < kind.states; ++i) parts[1 + i].push_back(result.state[i]);
  }
  const Value outputs = ops::stack(parts[0], 1);
  std::vector<Value> results = {batch_first ? ops::move_axis(outputs, 2, 0) : outputs};
  for (size_t i = 1; i < parts.size(); ++i) results.push_back(in_order(ops::stack(parts[i], 0)));
  return results;
}

std::vector<Value> rnn(OnnxNode& node) {
  const auto run = [&](const ops::Recurrence& layer, int /*direction*/) {
    return ops::simple_rnn(layer, node.symbols());
  };
  return recurrent(node, {1, 1, {"Tanh"}, run});
}

std::vector<Value> gru(OnnxNode& node) {
  const auto run = [&](const ops::Recurrence& layer, int /*direction*/) {
    return ops::gru(layer, node.flag("linear_before_reset"), node.symbols());
  };
  return recurrent(node, {3, 1, {"Sigmoid", "Tanh"}, run});
}

std::vector<Value> lstm(OnnxNode& node) {
  const auto run = [&](const ops::Recurrence& layer, int direction) {
    Value peepholes;
    if (node.optional_input(7)) {
      const Shape shape = {node.input(1).size(0), layer.recurrent_weights.size(1) * 3};
      peepholes = ops::pick(node.shaped(7, shape), 0, direction);
    }
    return ops::lstm(layer, peepholes, node.flag("input_forget"), node.symbols());
  };
  return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, run});
}

}  // namespace

Operators recurrent_operators() { return {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}}; }

}  // namespace gw::onnx
