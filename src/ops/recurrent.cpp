#include "ops/recurrent.h"

#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

// The terms of each gate, in one trip.
struct Gates {
  Body& body;
  const Recurrence& layer;
  Value projected;  // [batch, gates * hidden]

  Value part(Value all, int gate) const {
    const Size& hidden = layer.recurrent_weights.size(1);
    return slice(all, all.rank() - 1, hidden * gate, hidden);
  }
  Value from_input(int gate) const { return part(projected, gate); }
  // Matmuls on one left operand fuse into one kernel, whose epilogue sees every gate.
  Value from_state(int gate, Value state) const {
    return matmul(state, part(transpose(body.capture(layer.recurrent_weights), {1, 0}), gate));
  }
  Value sum(int gate, Value state) const { return from_state(gate, state) + from_input(gate); }
};

using Cell = std::function<std::vector<Value>(const Gates&, const std::vector<Value>& state)>;

Recurred recur(const Recurrence& layer, Value bias, const Cell& cell, Symbols& symbols) {
  Value projected = matmul(layer.x, transpose(layer.weights, {1, 0}));
  if (bias) projected = projected + bias;
  const Size& steps = layer.x.size(0);
  const auto step = [&](Body& body, Value trip, const std::vector<Value>& state) {
    const Value time = layer.backwards ? size_value(body.graph(), steps - 1) - trip : trip;
    std::vector<Value> next = cell({body, layer, take(body.capture(projected), 0, time)}, state);
    Value output = next[0];
    if (layer.lengths) {
      const Value lengths = cast(body.capture(layer.lengths), DType::I64);
      const Value active = less(time, along_axis(lengths, 0, 2));
      output = select(active, output, scalar_like(output, 0));
      for (size_t i = 0; i < next.size(); ++i) next[i] = select(active, next[i], state[i]);
    }
    next.push_back(output);
    return Trip{next};
  };
  std::vector<Value> results = loop(counted(layer.x.graph(), steps), layer.state, step, symbols);
  const Value outputs = results.back();
  results.pop_back();
  return {layer.backwards ? reverse(outputs, 0) : outputs, results};
}

Value whole_bias(const Recurrence& layer) {
  return layer.bias ? layer.bias + layer.recurrent_bias : Value();
}

}  // namespace

Recurred simple_rnn(const Recurrence& layer, Symbols& symbols) {
  const auto cell = [&](const Gates& gates, const std::vector<Value>& state) {
    return std::vector{layer.activations[0](gates.sum(0, state[0]))};
  };
  return recur(layer, whole_bias(layer), cell, symbols);
}

Recurred gru(const Recurrence& layer, bool reset_after_matmul, Symbols& symbols) {
  const auto cell = [&](const Gates& gates, const std::vector<Value>& state) {
    const Value last = state[0];
    const auto from_state = [&](int gate, Value operand) {
      const Value term = gates.from_state(gate, operand);
      return layer.bias ? term + gates.part(gates.body.capture(layer.recurrent_bias), gate) : term;
    };
    const Value update = layer.activations[0](from_state(0, last) + gates.from_input(0));
    const Value reset = layer.activations[0](from_state(1, last) + gates.from_input(1));
    const Value kept =
        reset_after_matmul ? reset * from_state(2, last) : from_state(2, reset * last);
    const Value fresh = layer.activations[1](kept + gates.from_input(2));
    return std::vector{(1 - update) * fresh + update * last};
  };
  return recur(layer, layer.bias, cell, symbols);
}

Recurred lstm(const Recurrence& layer, Value peepholes, bool coupled, Symbols& symbols) {
  const auto cell = [&](const Gates& gates, const std::vector<Value>& state) {
    const auto gate = [&](int index, Value memory) {
      Value sum = gates.sum(index, state[0]);
      if (peepholes) sum = sum + gates.part(gates.body.capture(peepholes), index) * memory;
      return layer.activations[0](sum);
    };
    const Value input = gate(0, state[1]);
    const Value forget = coupled ? 1 - input : gate(2, state[1]);
    const Value memory = forget * state[1] + input * layer.activations[1](gates.sum(3, state[0]));
    const Value output = gate(1, memory);
    return std::vector{output * layer.activations[2](memory), memory};
  };
  return recur(layer, whole_bias(layer), cell, symbols);
}

}  // namespace gw::ops
