// Makes up the inputs for one step of a model with state. A decoder's must agree with its cache.
#pragma once

#include "tools/model/inputs.h"

namespace gw {

struct Step {
  int64_t past;   // The rows that the growing states have.
  int64_t fresh;  // The rows that the step adds.
};

// Whether some state grows, as a decoder's cache does.
bool has_growing_state(const Model& model);

// Masks, positions, lengths and the choice of branch are known by their usual names. The second
// axis of the other inputs of whole numbers is `fresh`. Inputs that are given or filled stay so.
NamedTensors step_inputs(const Model& model, const InputOptions& options, const Step& step);

// A prompt, for all the `ports` of the graph that is compiled, with zeros for the states'.
NamedTensors inputs_to_tune_on(const Model& model, const std::vector<TensorInfo>& ports);

}  // namespace gw
