// The options that trade accuracy for size or speed, and the recipe that they come to.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "passes/recipe.h"
#include "runtime/signature.h"

namespace gw {

// Typical inputs, which are read one set at a time.
struct Calibration {
  std::vector<std::string> names;  // For messages.
  std::function<NamedTensors(size_t)> read;
};

struct PrecisionOptions {
  std::optional<std::string> weights;  // fp16, bf16, int8 or int4.
  std::optional<int64_t> group_size;
  bool int8 = false;
  std::optional<Calibration> calibration;

  bool is_given() const { return weights || group_size || int8 || calibration; }
};

DType weight_type(const std::string& name);

// Throws Error for options that are unknown or don't go together.
void check(const PrecisionOptions& options);
// For an imported graph, which calibrating compiles and runs.
Recipe make_recipe(const Graph& graph, const PrecisionOptions& options, int threads,
                   const Progress& progress);

}  // namespace gw
