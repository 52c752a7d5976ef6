// Completes the inputs that a user gave with filled and made-up ones.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tools/model/model.h"

namespace gw {

struct InputOptions {
  NamedTensors given;
  // By input name, the text of the value that every element has.
  std::map<std::string, std::string> fills;
  // Makes up the remaining inputs. Without a seed, a missing input is an Error.
  std::optional<uint64_t> seed;
};

// Made-up floats are uniform in [-1, 1). Made-up integers are small, and where they are indices
// they are in range: trial runs find out, which needs no graph. A source model is imported again if
// the inputs break one of its assumptions.
NamedTensors make_inputs(Model& model, const InputOptions& options);

// The sizes that the options, and the inputs and states that they give, settle.
Bindings given_sizes(const Model& model, const InputOptions& options);
// One input, filled as the options say or else drawn, without a trial run.
Tensor made_up(const TensorInfo& input, const Dims& dims, const InputOptions& options);

}  // namespace gw
