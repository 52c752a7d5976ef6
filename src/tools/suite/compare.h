// The regression report between two results of a suite.
#pragma once

#include <string>

#include "tools/suite/results.h"

namespace gw {

struct Comparison {
  std::string markdown;
  bool passed;
};

// A rate counts as changed beyond both `threshold`, in percent, and the noise of the two results.
// Throws Error if they come from different machines.
Comparison compare(const SuiteResults& before, const SuiteResults& after, double threshold);

}  // namespace gw
