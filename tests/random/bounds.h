// The reference's results, and how far rounding can move each element from them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace gw::random {

// A correct result lies within `radius` of `centre`. The radius is infinite where rounding decides
// the outcome, as in a comparison of two nearly equal sums. Elsewhere it is 0 for an integer.
struct Bounds {
  DType dtype;
  Tensor centre;  // Floats are f64.
  Tensor radius;  // f64.
};

// For each output, by running error analysis. Throws Error where `interpret` does. Products may
// round their operands to multiples of `code_step` times the largest.
std::vector<Bounds> output_bounds(const Graph& graph, const std::map<std::string, Tensor>& inputs,
                                  Bindings sizes, double code_step = 0);

// Describes the first element that is outside both its radius and the tolerance of kernels, which
// is 2e-5 by the rule of `graphweld verify`, and 1e-12 in f64.
std::optional<std::string> disagreement(const Tensor& got, const Bounds& want);

// The share of the elements that are held to that tolerance alone. It is 1 if there are none.
double tight_share(const Bounds& bounds);

}  // namespace gw::random
