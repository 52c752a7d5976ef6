// Recurrent layers as loops over time. The input's projection is one matmul before the loop.
#pragma once

#include <vector>

#include "ops/activations.h"
#include "ops/quantisation.h"
#include "ops/symbols.h"

namespace gw::ops {

// One direction of a layer. Gates are stacked in ONNX's order: i, o, f, c and z, r, h.
// Weights without a scale are floats. Those with one have a scale and a zero point for each column,
// and what they multiply is quantised to its own range first.
struct Recurrence {
  Value x;                      // [time, batch, features]
  Quantised weights;            // [features, gates * hidden]
  Quantised recurrent_weights;  // [hidden, gates * hidden]
  Value bias;                   // [gates * hidden], or null
  Value recurrent_bias;         // Null with the other.
  Value lengths;                // [batch], or null
  std::vector<Value> state;     // Each [batch, hidden]: the output, then an LSTM's cell.
  std::vector<Activation> activations;
  bool backwards = false;
};

struct Recurred {
  Value outputs;             // [time, batch, hidden], with zeros past each length.
  std::vector<Value> state;  // Zeros where the length is 0.
};

Recurred simple_rnn(const Recurrence& layer, Symbols& symbols);
Recurred gru(const Recurrence& layer, bool reset_after_matmul, Symbols& symbols);
// The peepholes are [3 * hidden], or null. A coupled forget gate is 1 minus the input gate.
Recurred lstm(const Recurrence& layer, Value peepholes, bool coupled, Symbols& symbols);

}  // namespace gw::ops
