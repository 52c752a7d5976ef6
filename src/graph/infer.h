// Type inference: what each primitive demands of its operands, and what it gives.
#pragma once

#include <span>
#include <vector>

#include "graph/op.h"

namespace gw {

struct Inferred {
  Type type;
  // What must hold of symbolic sizes for the op to stay inside its operands.
  std::vector<Requirement> requirements;
};

// Throws Error if the operands don't suit the op.
Inferred infer(const Op& op, std::span<const Type> operands);

}  // namespace gw
