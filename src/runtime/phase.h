// Cuts a plan at the calls that define sizes. Most plans have none, and so one phase.
#pragma once

#include <string>
#include <vector>

#include "format/plan.h"

namespace gw {

// The launches between two such calls, and all that can be worked out when they start.
struct Phase {
  std::vector<std::string> new_sizes;
  size_t first_launch = 0;
  size_t end_launch = 0;
  std::vector<Size::Factor> derived_sizes;  // Each after those that it uses.
  std::vector<const Requirement*> requirements;
  std::vector<int> temporaries;
  std::vector<size_t> outputs;
};

// The phases refer to the plan.
std::vector<Phase> phases_of(const Plan& plan);

// Works out the phase's derived sizes, and checks its requirements.
void enter(const Phase& phase, Bindings& bindings);

}  // namespace gw
