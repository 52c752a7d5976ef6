#include "ops/recurrent.h"

#include "ops/control.h"
#include "ops/elementary.h"
#include "ops/indexing.h"

namespace gw::ops {
namespace {

Value project(Value x, const Quantised& weights) {
  if (!weights.scale) return matmul(x, weights.codes);
  const Quantised codes = quantise_dynamically(x);
  return cast(integer_matmul(codes, weights), DType::F32) * (codes.scale * weights.scale);
}

// The terms of each gate, in one trip.
struct Gates {
  Body& body;
  const Recurrence& layer;
  Value projected;  // [batch, gates * hidden]

  Value part(Value all, int gate) const {
    const Size& hidden = layer.recurrent_weights.codes.size(0);
    return slice(all, all.rank() - 1, hidden * gate, hidden);
  }
  Value from_input(int gate) const { return part(projected, gate); }
  // Matmuls on one left operand fuse into one kernel, whose epilogue sees every gate.
  Value from_state(int gate, Value state) const {
    Quantised weights = layer.recurrent_weights;
    for (Value* all : {&weights.codes, &weights.scale, &weights.zero}) {
      if (*all) *all = part(body.capture(*all), gate);
    }
    return project(state, weights);
  }
  Value sum(int gate, Value state) const { return from_state(gate, state) + from_input(gate); }
};

using Cell = std::function<std::vector<Value>(const Gates&, const std::vector<Value>& state)>;

// Reverses the time in each of the batch, up to its length.
Value reversed_in_time(Value x, Value lengths) {
  if (!lengths) return reverse(x, 0);
  const Shape places = {x.size(0), x.size(1)};
  const Value time = positions(x.graph(), places, 0);
  const Value mirrored = select(less(time, lengths), lengths - 1 - time, time);
  return gather(x, 0, {mirrored, positions(x.graph(), places, 1)});
}

Recurred recur(const Recurrence& layer, Value bias, const Cell& cell, Symbols& symbols) {
  const Size& steps = layer.x.size(0);
  const Value lengths = layer.lengths ? cast(layer.lengths, DType::I64) : Value();
  const auto unless_over = [](Value time, Value ends, Value x) {
    return select(less(time, along_axis(ends, 0, 2)), x, scalar_like(x, 0));
  };
  Value x = layer.x;
  // What lies past the longest sequence doesn't count towards the range that is quantised.
  if (lengths && layer.weights.scale) {
    x = unless_over(positions(x.graph(), x.shape(), 0), reduce(Reduction::Max, lengths, {0}), x);
  }
  Value projected = project(x, layer.weights);
  if (bias) projected = projected + bias;
  if (layer.backwards && lengths) projected = reversed_in_time(projected, lengths);
  const auto step = [&](Body& body, Value time, const std::vector<Value>& state) {
    std::vector<Value> given = state;
    // Nor does a sequence that ended before the last trip.
    if (lengths && layer.weights.scale) {
      given[0] = unless_over(time - 1, body.capture(lengths), state[0]);
    }
    const Value row =
        layer.backwards && !lengths ? size_value(body.graph(), steps - 1) - time : time;
    std::vector<Value> next = cell({body, layer, take(body.capture(projected), 0, row)}, given);
    Value output = next[0];
    if (lengths) {
      output = unless_over(time, body.capture(lengths), output);
      const Value active = less(time, along_axis(body.capture(lengths), 0, 2));
      for (size_t i = 0; i < next.size(); ++i) next[i] = select(active, next[i], state[i]);
    }
    next.push_back(output);
    return Trip{next};
  };
  std::vector<Value> results = loop(counted(x.graph(), steps), layer.state, step, symbols);
  const Value outputs = results.back();
  results.pop_back();
  if (lengths) {
    for (Value& state : results) state = unless_over(scalar_like(lengths, 0), lengths, state);
  }
  return {layer.backwards ? reversed_in_time(outputs, lengths) : outputs, results};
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
