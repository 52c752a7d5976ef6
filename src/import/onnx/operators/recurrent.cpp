// RNN, GRU and LSTM.
#include "ops/recurrent.h"

#include "base/error.h"
#include "import/onnx/named_activations.h"
#include "import/onnx/operators.h"
#include "ops/activations.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::onnx {
namespace {

using Names = std::vector<std::string>;

// For each direction in turn.
std::vector<ops::Activation> activations(OnnxNode& node, const Names& defaults, size_t directions) {
  Names names;
  for (size_t i = 0; i < directions; ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  const size_t count = names.size();
  names = node.texts("activations", names);
  if (names.size() < count) fail("expected {} activations, but got {}", count, names.size());
  const ActivationParameter alphas = listed_parameters(node, "activation_alpha");
  const ActivationParameter betas = listed_parameters(node, "activation_beta");
  const auto parameter = [&](std::string_view name, double fallback) {
    return (name == "alpha" ? alphas : betas)(name, fallback);
  };
  std::vector<ops::Activation> functions;
  for (size_t i = 0; i < count; ++i) {
    ops::Activation function = named_activation(names[i], parameter);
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
  bool is_quantised = false;
};

// One direction's part of input 1 or 2. `shape` is [directions, depth, gates * hidden].
ops::Quantised weights_of(OnnxNode& node, const Kind& kind, size_t position, const Shape& shape,
                          int direction) {
  if (!kind.is_quantised) {
    const Value all = node.shaped(position, {shape[0], shape[2], shape[1]});
    return {transpose(ops::pick(all, 0, direction), {1, 0})};
  }
  const auto for_each_column = [&](size_t parameter) {
    expect_rank_at_least(node.input(parameter), 1);
    return broadcast_to(ops::pick(node.input(parameter), 0, direction), {shape[2]});
  };
  return {ops::pick(node.shaped(position, shape), 0, direction), for_each_column(6 + 2 * position),
          for_each_column(7 + 2 * position)};
}

std::vector<Value> recurrent(OnnxNode& node, const Kind& kind) {
  const std::string order = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = order == "bidirectional" ? 2 : 1;
  const bool batch_first = node.flag("layout");
  const auto in_order = [&](Value value) {
    return batch_first ? ops::move_axis(value, 0, 1) : value;
  };
  const Value x = in_order(node.input_of_rank(0, 3));
  const Size hidden = node.has("hidden_size")
                          ? node.integer("hidden_size")
                          : node.input_of_rank(2, 3).size(kind.is_quantised ? 1 : 2);
  const Size width = hidden * kind.gates;
  const std::vector<ops::Activation> functions = activations(node, kind.activations, directions);
  const Shape state =
      batch_first ? Shape{x.size(1), directions, hidden} : Shape{directions, x.size(1), hidden};

  std::vector<std::vector<Value>> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    ops::Recurrence layer{x, weights_of(node, kind, 1, {directions, x.size(2), width}, direction),
                          weights_of(node, kind, 2, {directions, hidden, width}, direction)};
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

std::vector<Value> lstm(OnnxNode& node, bool is_quantised) {
  const auto run = [&](const ops::Recurrence& layer, int direction) {
    Value peepholes;
    if (node.optional_input(7)) {
      const Shape shape = {node.input(1).size(0), layer.recurrent_weights.codes.size(0) * 3};
      peepholes = ops::pick(node.shaped(7, shape), 0, direction);
    }
    return ops::lstm(layer, peepholes, node.flag("input_forget"), node.symbols());
  };
  return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, run, is_quantised});
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", gru},
      {"LSTM", [](OnnxNode& node) { return lstm(node, false); }},
      {"RNN", rnn},
      {"com.microsoft.DynamicQuantizeLSTM", [](OnnxNode& node) { return lstm(node, true); }},
  };
}

}  // namespace gw::onnx
