// A model's inputs, with the sizes that the user fixed.
#pragma once

#include <optional>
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

// Without those that the options give values for.
// Throws Error for options that contradict the model or each other.
std::vector<Input> typed_inputs(const std::vector<DeclaredPort>& ports,
                                const ImportOptions& options);

}  // namespace gw
