// Runs many trials in child processes, so that a crash or a hang is a finding like any other.
#pragma once

#include <cstdint>

#include "tests/random/trial.h"

namespace gw::random {

struct Outcome {
  uint64_t passed = 0;
  Tally tally;
};

// Tries `count` seeds from `first` on, in `jobs` processes. Prints each failure, shrunk.
Outcome run_campaign(uint64_t first, uint64_t count, int jobs);

}  // namespace gw::random
