// A model's inputs, with the sizes that the user fixed.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/common/options.h"

namespace gw {

// An input or output as the file states it.
struct DeclaredPort {
  std::string name;
  std::string element_type;
  // Constants and plain symbols. Nothing if the rank is unknown.
  std::optional<Shape> shape;
};

// The names of the inputs' dynamic sizes, in order of appearance.
std::vector<std::string> size_names(const std::vector<DeclaredPort>& ports);

// The inputs before any operator has been seen. Names are only hints, so each axis that the file
// and the options leave open has a symbol of its own.
struct OpenInputs {
  std::vector<Input> inputs;  // Without those that the options give values for.
  AxisNames axis_names;
  std::vector<std::string> symbols;  // In order of appearance.
  // For each symbol with a real name, the first that has that name and no other example.
  std::map<std::string, Size> namesakes;
  Bindings examples;
  std::vector<std::string> assumed;
};

// Each port needs a shape, or else one in the options.
// Throws Error for options that contradict the model or each other.
OpenInputs open_inputs(const std::vector<DeclaredPort>& ports, const ImportOptions& options);

// Such as "image_dim0", for an axis that has no name of its own.
std::string name_for_axis(const std::string& input, size_t axis, std::set<std::string>& taken);

}  // namespace gw
