// All that is needed to make the same lossy graph again, and the text that a .weld keeps it as.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "passes/compute.h"
#include "passes/lossy.h"

namespace gw {

struct Recipe {
  std::optional<DType> weights;
  int64_t group_size = 0;
  std::optional<std::vector<ValueRange>> ranges;
  // These two leave the graph's values as they are.
  std::optional<Compute> compute;
  std::optional<DType> state_type;
  bool fits_weights = true;  // See shrink_weights.
};

std::string to_text(const Recipe& recipe);
// Throws Error for text that to_text didn't write.
Recipe parse_recipe(const std::string& text);

}  // namespace gw
