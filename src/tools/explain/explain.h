// What the compiler made of a model: its kernels, the fusions that it declined, and its memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/model/model.h"

namespace gw {

// Its FLOPs and bytes are constants where the sizes are known, and otherwise formulas.
struct ExplainedKernel : Launch {
  std::optional<int64_t> task_count;  // Nothing while a size that it depends on is open.
  int depth = 0;                      // How many branches and loops it is in.
  std::string parent;                 // The name of the innermost of them.
  std::string branch;                 // If that is a branch, "then" or "else".
};

struct Explanation {
  std::vector<ExplainedKernel> kernels;  // A call is followed by those of its bodies.
  int threads = 1;                       // For which the tasks are counted.
  std::vector<Declined> declined;
  std::vector<std::string> open_sizes;
  // The arena and one thread's scratch. Nothing while sizes are open.
  std::optional<int64_t> scratch_bytes;
  int64_t weight_bytes = 0;
};

// Counts tasks for the threads of the model's load options.
Explanation explain(Model& model);

// The tasks that a run on so many threads shares out. A routine of the runtime is one task.
std::optional<int64_t> count_tasks(Launch launch, const Bindings& bindings, int threads);

enum class Stage : uint8_t { Graph, Mlir, Assembly };

// The optimised graph, or the code. The code needs CompileOptions::keep_listings.
std::string listing(Model& model, Stage stage);

}  // namespace gw
