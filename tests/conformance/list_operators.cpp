// Prints the ONNX importer's table of operators, from which docs/operators.md is made.
#include <fmt/core.h>

#include "import/onnx/operators.h"

int main() {
  for (const auto& [name, translate] : gw::onnx::all_operators()) fmt::print("{}\n", name);
}
