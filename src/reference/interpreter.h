// A plain interpreter of graphs: the oracle that compiled code is checked against.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/random_key.h"
#include "graph/graph.h"

namespace gw {

struct InterpretOptions {
  // Sees each value as it is computed, with floats as f64.
  std::function<void(Value, const Tensor&)> observe;
  Progress progress = ignore_progress;
  // Gives the tensor to go on with in place of each result.
  std::function<Tensor(Value, std::span<const Tensor> operands, const Tensor& result)> correct;
  RandomState random;
};

// The graph's outputs, in order and in their declared types. Floats are computed in f64.
// Throws Error for inputs that don't suit the graph, and for an index out of range.
std::vector<Tensor> interpret(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                              const InterpretOptions& options = {});

// By id, whether a value reaches a cast to an integer through pointwise ops and movement alone.
// Such a float is rounded to its own type, because floor(10 * 0.7f) is 7, but 6 in f64.
std::vector<bool> feeds_integer(const Graph& graph);

// The result of one op of static sizes on constants, rounded to its type.
Tensor fold(const Op& op, std::span<const Tensor> operands);

}  // namespace gw
