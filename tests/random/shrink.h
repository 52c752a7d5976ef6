// Makes a failing trial small.
#pragma once

#include <functional>

#include "tests/random/trial.h"

namespace gw::random {

// Drops builds, options, runs, outputs, nodes and symbols for as long as `fails` stays true.
Trial shrink(Trial trial, const std::function<bool(const Trial&)>& fails);

}  // namespace gw::random
