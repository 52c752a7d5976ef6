// Compiles a graph, runs it against guard pages, and compares the results with the reference's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/compiler.h"

namespace gw::random {

struct Trial {
  Graph graph;
  std::vector<Bindings> runs;  // One compiled program runs at each of these sizes in turn.
  std::vector<CompileOptions> builds;
  uint64_t data_seed;  // Of the first run. The next runs count on from it.
};

// A random graph, to be built with the default options, with less fusion or another target, and
// with schedules drawn at random. One that multiplies floats also draws a `compute`.
Trial random_trial(uint64_t seed);

// How strict the comparisons were.
struct Tally {
  double outputs = 0;
  double tight_outputs = 0;  // The sum of their tight shares.
};

// Says what went wrong, if anything did. A stray access kills the process. Throws Error if the
// reference refuses the trial.
std::optional<std::string> find_fault(const Trial& trial, Tally& tally);

// The graph's text form, under comments that give the rest.
std::string to_text(const Trial& trial);

}  // namespace gw::random
