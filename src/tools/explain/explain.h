// What the compiler made of a model: its kernels, the fusions that it declined, and its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/model/model.h"

namespace gw {

struct Explanation {
  // Their FLOPs and bytes are constants where the sizes are known, and otherwise formulas.
  std::vector<Launch> kernels;
  std::vector<Declined> declined;
  std::vector<std::string> open_sizes;
  // The arena and one thread's scratch. Nothing while sizes are open.
  std::optional<int64_t> scratch_bytes;
  int64_t weight_bytes = 0;
};

Explanation explain(Model& model);

enum class Stage : uint8_t { Graph, Mlir, Assembly };

// The optimised graph, or the code. The code needs CompileOptions::keep_listings.
std::string listing(Model& model, Stage stage);

}  // namespace gw
