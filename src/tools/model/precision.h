// The options that trade accuracy for size or speed, and what they do to a graph.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "passes/lossy.h"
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

// All that is needed to make the same lossy graph again.
struct Recipe {
  std::optional<DType> weights;
  int64_t group_size = 0;
  std::optional<std::vector<ValueRange>> ranges;
};

// Throws Error for options that are unknown or don't go together.
void check(const PrecisionOptions& options);
// These two take an optimised graph. Calibrating compiles and runs it.
Recipe make_recipe(const Graph& graph, const PrecisionOptions& options, int threads,
                   const Progress& progress);
Graph apply(const Recipe& recipe, Graph graph);

std::string to_text(const Recipe& recipe);
Recipe parse_recipe(const std::string& text);

}  // namespace gw
